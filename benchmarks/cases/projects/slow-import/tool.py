import sys

import requests

if __name__ == "__main__":
    print(requests.Request("GET", "https://example.org/search", params={"q": sys.argv[1]}).prepare().url)
