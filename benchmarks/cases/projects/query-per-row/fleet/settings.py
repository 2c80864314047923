DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
INSTALLED_APPS = ["django.contrib.contenttypes", "polymorphic", "fleet"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
SECRET_KEY = "for tests"
