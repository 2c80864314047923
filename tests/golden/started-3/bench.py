import os
import time


def time_pause():
    time.sleep(0.02 if os.environ["SIDE"] == "new" else 0.002)
    return 7
