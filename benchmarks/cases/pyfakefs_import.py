def timeraw_import():
    return "import pyfakefs.fake_filesystem_unittest"
