from flask import Flask

app = Flask(__name__)


@app.get("/roll")
def roll():
    return "4"
