"""joblib/joblib 982: a few short tasks, handed to joblib by a thread other than the main one."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib

warnings.filterwarnings("ignore")


def request():
    run = joblib.Parallel(joblib.effective_n_jobs(2), prefer="threads")
    return run(joblib.delayed(max)(range(size)) for size in range(100, 4100, 100))


def time_request():
    with ThreadPoolExecutor(1) as server:
        return server.submit(request).result()
