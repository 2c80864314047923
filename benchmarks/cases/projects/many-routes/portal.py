from flask import Flask


def create_app():
    app = Flask(__name__)
    for number in range(150):
        app.add_url_rule(f"/topic{number}/<name>/<int:page>", f"topic{number}", lambda name, page: f"{name} {page}")
    return app
