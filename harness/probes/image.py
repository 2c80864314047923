"""What an image holds, printed as JSON. It is run as a script, with the words that the image would start with."""

import glob
import importlib
import json
import os
import platform
import re
import subprocess
import sys
import types
from typing import Any, Dict, List, Optional

CUDA_LIBRARIES = ("cuda", "nvrtc", "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nccl")
CHOSEN = "--chosen"


def _probe(name: str) -> Any:
    return importlib.import_module("bumpbench_harness.probes." + name)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(2**26)
    except OSError:
        return ""


def environments() -> List[str]:
    """The virtualenvs and conda environments near the top of the file system."""
    tops = [top for top in glob.glob("/*") if top not in ("/proc", "/sys", "/dev", "/bin", "/lib", "/lib64", "/sbin")]
    found = []
    for top in tops:
        for folder, inner, files in os.walk(top):
            if ("pyvenv.cfg" in files or "conda-meta" in inner) and os.path.exists(folder + "/bin/python"):
                found.append(folder)
            skipped = ("lib", "pkgs", "include", "node_modules", ".cache", ".git")
            inner[:] = [name for name in inner if name not in skipped and folder.count("/") < 6]
    return sorted(found)


def activated(known: List[str], start: str, folder: str) -> Optional[str]:
    """The environment that an image's entry point, command or shell profile would activate."""
    names = re.findall(
        r"(?:activate|(?:conda|mamba) run\b[^\n]*?(?:-n|--name|-p|--prefix))[ =]+[\"']?([\w./-]+)", start
    )
    names += re.findall(r"([\w./-]+)/bin/(?:activate|python)", start)
    if re.search(r"\b(uv|poetry|pdm) run\b", start):
        names.append(".venv")
    if re.search(r"\bpixi (run|shell)", start):
        names.append(".pixi/envs/default")
    for name in reversed(names):
        for prefix in known:
            if prefix == os.path.normpath(os.path.join(folder, name)) or prefix.endswith("/envs/" + name):
                return prefix
    return None


def system_packages() -> Dict[str, str]:
    found = {}
    for entry in _read("/var/lib/dpkg/status").split("\n\n"):
        fields = dict(re.findall(r"^(Package|Status|Version): (.+)", entry, re.M))
        if fields.get("Status", "").endswith(" installed"):
            found[fields["Package"] + " (deb)"] = fields["Version"]
    for name, version in re.findall(r"^P:(.+)\nV:(.+)", _read("/lib/apk/db/installed"), re.M):
        found[name + " (apk)"] = version
    if os.path.exists("/usr/bin/rpm"):
        listed = subprocess.run(["rpm", "-qa", "--qf", r"%{NAME} %{VERSION}-%{RELEASE}\n"], stdout=subprocess.PIPE)
        for name, version in re.findall(r"^(\S+) (\S+)$", listed.stdout.decode(), re.M):
            found[name + " (rpm)"] = version
    for path in glob.glob(os.path.join(glob.escape(sys.prefix), "conda-meta", "*-*-*.json")):
        name, version, build = os.path.basename(path)[: -len(".json")].rsplit("-", 2)
        found[name + " (conda)"] = version + " " + build
    return found


def other_environments(known: List[str]) -> Dict[str, str]:
    found = {}
    for prefix in known:
        if os.path.realpath(prefix) != os.path.realpath(sys.prefix):
            for info in glob.glob(glob.escape(prefix) + "/lib/python*/site-packages/*-*.dist-info"):
                name, version = os.path.basename(info)[: -len(".dist-info")].split("-", 1)
                found["{} (in {})".format(name.lower().replace("_", "-"), prefix)] = version
    return found


def python_packages() -> Dict[str, Dict[str, Any]]:
    found: Dict[str, Dict[str, Any]] = {}
    for each in _probe("packages").distributions():
        commit = re.search(r'"commit_id":\s*"(\w{10})', _read(os.path.join(each.info, "direct_url.json")))
        facts = {
            "version": each.version + (" @" + commit.group(1) if commit else ""),
            "listed": os.path.exists(os.path.join(each.info, "RECORD")),
            "pure": "-none-any" in _read(os.path.join(each.info, "WHEEL")),
        }
        found.setdefault(each.name, facts)
    return found


def _library_version(libraries: Any, name: str) -> str:
    if libraries.open_all([name]):
        return ""
    return next((each["version"] or "unknown" for each in libraries.mapped() if each["name"] == name), "")


def cuda_libraries() -> Dict[str, str]:
    """Each is asked in a process of its own, since one that lacks a part of itself aborts."""
    libraries, found = _probe("libraries"), {}
    for name in CUDA_LIBRARIES:
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            try:
                os.write(writing, _library_version(libraries, name).encode())
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, encoding="utf-8") as answer:
            found[name] = answer.read()
        os.waitpid(child, 0)
    return {name: version for name, version in found.items() if version}


def main(words: List[str]) -> None:
    known = environments()
    if words[:1] != [CHOSEN]:
        scripts = [os.path.expanduser("~/.bashrc"), *(word for word in words if word.endswith(".sh"))]
        start = "\n".join([*map(_read, scripts), "activate " + os.environ.get("ENV_NAME", ""), " ".join(words)])
        prefix = activated(known, start, os.getcwd())
        if prefix:
            os.execv(prefix + "/bin/python", [prefix + "/bin/python", __file__, CHOSEN])
    facts = {
        "python": platform.python_version(),
        "executable": sys.executable,
        "uid": os.getuid(),
        "site_path": ":".join(entry for entry in sys.path if entry.endswith("-packages")),
        "packages": python_packages(),
        "system": dict(system_packages(), **other_environments(known)),
        "libraries": cuda_libraries(),
    }
    print("\n" + json.dumps(facts))


if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    package = types.ModuleType("bumpbench_harness")
    package.__path__ = [os.path.dirname(here)]
    sys.modules[package.__name__] = package
    main(sys.argv[1:])
