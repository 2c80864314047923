"""jaraco/inflect 212: the time that the import takes."""


def timeraw_engine():
    return "from inflect import engine"
