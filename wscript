# SPDX-License-Identifier: LGPL-3.0-or-later
"""Builds ldb-fast against the distribution's libldb. `./run build` drives it."""

import ctypes
import json
import os
import re
from typing import NamedTuple

from waflib import Logs, Options, Utils

APPNAME = "ldb-fast"
VERSION = "0.4.0"

top = "."
out = "build"

LIBRARIES = ["ldb", "talloc", "tdb", "tevent", "lmdb", "nettle"]
PRODUCT_SOURCES = ["lib/ldb-fast/**/*.c", "modules/**/*.c"]
# The command reads the marker, and names the settings, with the plug-in's own code.
NATIVE_SOURCES = ["python/native/*.c", "lib/*/process/marker.c", "lib/*/process/settings.c"]
PARTS = {
    "plugin": "modules-release/ldb_fast.so",
    "python": "the Python extension and the command",
    "testing": "modules-testing/ldb_fast.so, which obeys LDB_FAST_TEST_*",
    "asan": "modules-asan/ldb_fast.so, the same under ASan and UBSan",
    "unit": "the cmocka tests",
    "unit-sanitized": "the cmocka tests under ASan, UBSan and TSan",
    "fuzz": "the libFuzzer targets",
    "micro": "the C benchmarks",
}


class Flavour(NamedTuple):
    """One way to compile the product's sources. Its flags are for compiler and linker."""

    compiler: str
    flags: str


TESTING = "-DLDB_FAST_TESTING"
CHECKED = f"-O1 {TESTING} -fno-omit-frame-pointer -fno-sanitize-recover=all"
FLAVOURS = {
    "release": Flavour("cc", "-O2 -flto=auto"),
    "testing": Flavour("cc", f"-O2 {TESTING}"),
    "asan": Flavour("cc", f"{CHECKED} -fsanitize=address,undefined"),
    "tsan": Flavour("clang", f"{CHECKED} -fsanitize=thread"),
    "fuzz": Flavour("clang", f"{CHECKED} -fsanitize=fuzzer,address,undefined"),
}

ASK_PYTHON = """
import json, sys, sysconfig, ldb, samba
packages = sysconfig.get_path("platlib")
if "deb_system" in sysconfig.get_scheme_names() and sys.argv[1] == "/usr":
    packages = sysconfig.get_path("platlib", "deb_system")
mapped = [line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")]
print(json.dumps([sysconfig.get_path("include"), sysconfig.get_config_var("EXT_SUFFIX"),
                  packages, samba.version, mapped]))
"""


def options(opt):
    opt.load("compiler_c gnu_dirs")
    opt.add_option("--python", default="/usr/bin/python3", help="the Python that has samba")
    opt.add_option("--pythondir", help="where to install the package [where that Python looks]")
    opt.add_option("--modulesdir", help="where to install the plug-in [where libldb looks]")
    opt.add_option("--werror", action="store_true", help="make warnings errors (configure)")
    opt.add_option(
        "--parts",
        default="plugin,python",
        help="what to build [plugin,python]. " + "; ".join(f"{k}: {v}" for k, v in PARTS.items()),
    )


def check_series(conf, version):
    """The plug-in checks this again when it loads, since Samba may be upgraded under it."""
    header = conf.path.find_node("lib/ldb-fast/samba/release.h").read()
    oldest, newest = ((4, int(n)) for n in re.findall(r"#define FAST_\w+_SERIES (\d+)", header))
    series = tuple(int(number) for number in version.split(".")[:2])
    conf.msg("Samba version", version)
    if series < oldest or series[0] != 4:
        conf.fatal(f"Samba {version}: is not supported; use 4.{oldest[1]} to 4.{newest[1]}")
    if series > newest:
        Logs.warn(f"Samba {version}: is newer than 4.{newest[1]}; it will need: ldb-fast accept")


def check_libldb_is_public(conf, mapped):
    """`mapped` is the files that Samba's Python modules load."""
    for path in mapped:
        if re.fullmatch(r"libldb-(private-samba|samba4)\.so.*", os.path.basename(path)):
            conf.fatal(
                f"{path}: this Samba keeps libldb private, so no module can be built for it; "
                "configure Samba with --private-libraries='!ldb' "
                "(before 4.21, install ldb first and use --bundled-libraries='!ldb')"
            )


def check_libldb(conf, mapped):
    libdir = conf.cmd_and_log([*conf.env.PKGCONFIG, "--variable=libdir", "ldb"]).strip()
    library = os.path.realpath(f"{libdir}/libldb.so")
    if library not in mapped:
        conf.fatal(
            f"{library}: is not the libldb that Samba uses; "
            "put the folder of Samba's ldb.pc in PKG_CONFIG_PATH"
        )
    if not hasattr(ctypes.CDLL(library), "ldb_register_redact_callback"):
        conf.fatal(f"{library}: lacks the redaction callback; upgrade Samba to 4.17.7 or 4.18.1")


def configure(conf):
    env, chosen = conf.env, conf.options
    conf.load("compiler_c gnu_dirs")
    env.PYTHON = chosen.python
    try:
        answer = conf.cmd_and_log([env.PYTHON, "-c", ASK_PYTHON, env.PREFIX])
    except conf.errors.WafError:
        conf.fatal(f"{env.PYTHON}: cannot import samba; install python3-samba or give --python")
    headers, env.EXTENSION_SUFFIX, packages, samba_version, mapped = json.loads(answer)
    check_series(conf, samba_version)
    check_libldb_is_public(conf, mapped)

    for name in LIBRARIES:
        conf.check_cfg(package=name, args="--cflags --libs", uselib_store="DEPS")
    check_libldb(conf, mapped)
    conf.check_cc(header_name="xxhash.h")
    # Warnings in the libraries' own headers are not ours to mend.
    env.CFLAGS_DEPS += [f"-isystem{folder}" for folder in env.INCLUDES_DEPS]
    env.INCLUDES_DEPS = []
    env.LIB_DEPS += ["dl", "pthread", "m"]

    env.CFLAGS_PYTHON = [f"-isystem{headers}"]
    env.PYTHONDIR = chosen.pythondir or packages

    stock_modules = conf.cmd_and_log([*env.PKGCONFIG, "--variable=modulesdir", "ldb"]).strip()
    env.MODULESDIR = chosen.modulesdir or stock_modules
    env.DEFINES = [
        "_GNU_SOURCE",
        f'LDB_FAST_VERSION="{VERSION}"',
        f'LDB_FAST_STOCK_MODULES="{stock_modules}"',
        f'LDB_FAST_COMMAND="{env.BINDIR}/ldb-fast"',
    ]
    # ldb fixes its callbacks' parameters, and few of them need every one.
    warnings = ["-Wall", "-Wextra", "-Wno-unused-parameter"] + ["-Werror"] * bool(chosen.werror)
    env.prepend_value("CFLAGS", ["-std=gnu11", "-g", "-fPIC", "-fvisibility=hidden", *warnings])
    env.append_value("LINKFLAGS", ["-Wl,--as-needed"])
    # clang-tidy compiles with the same flags.
    flags = env.CFLAGS + env.CFLAGS_DEPS + env.CFLAGS_PYTHON + [f"-D{d}" for d in env.DEFINES]
    flags += [f"-I{conf.path.abspath()}", f"-I{conf.path.abspath()}/lib"]
    conf.bldnode.make_node("compile_flags.txt").write("".join(f"{flag}\n" for flag in flags))


def build(bld):
    parts = set(Options.options.parts.split(","))
    for unknown in sorted(parts - set(PARTS)):
        bld.fatal(f"{unknown}: no such part; choose from {', '.join(PARTS)}")

    if "plugin" in parts:
        plugin(bld, "release", "modules-release", install_path="${MODULESDIR}")
    for flavour in sorted(parts & {"testing", "asan"}):
        plugin(bld, flavour, f"modules-{flavour}")
    if "python" in parts:
        python_package(bld)
    if "unit" in parts:
        programs(bld, "testing", "tests/unit", "test_", "unit", lib="cmocka")
    if "unit-sanitized" in parts:
        programs(bld, "asan", "tests/unit", "test_", "unit-asan", lib="cmocka")
        programs(bld, "tsan", "tests/unit", "test_", "unit-tsan", "_threads.c", lib="cmocka")
    if "fuzz" in parts:
        programs(bld, "fuzz", "tests/fuzz", "fuzz_", "fuzz", lib="cmocka")
    if "micro" in parts:
        programs(bld, "release", "bench", "bench_", "micro")


def c_target(bld, flavour, kind, name, use=(), install_path=None, idx=None, **details):
    """Declares some C, unless an earlier part already has. Returns its name."""
    if any(generator.name == name for generator in bld.get_all_task_gen()):
        return name
    compiler, flags = FLAVOURS[flavour]
    env = bld.env.derive()
    if compiler != "cc":
        env.CC = env.LINK_CC = [compiler]
    env.append_value("CFLAGS", flags.split())
    env.append_value("LINKFLAGS", ["-g", *flags.split()])
    env.cshlib_PATTERN = "%s"
    bld(
        features=f"c {kind}",
        name=name,
        env=env,
        # An object file is named after this, so it must not depend on the parts chosen.
        idx=list(FLAVOURS).index(flavour) if idx is None else idx,
        includes=["lib", "."],
        use=[*use, "DEPS"],
        install_path=install_path,
        **details,
    )
    return name


def product_objects(bld, flavour):
    sources = bld.path.ant_glob(PRODUCT_SOURCES)
    if TESTING in FLAVOURS[flavour].flags:
        sources += bld.path.ant_glob("tests/inject/*.c")
    return c_target(bld, flavour, "", f"objects-{flavour}", source=sources)


def wrapping(bld, flavour):
    """Returns the flags that send a testing plug-in's allocations through wrap.c."""
    if TESTING not in FLAVOURS[flavour].flags:
        return []
    table = bld.path.find_node("tests/inject/wrap.c").read()
    return [f"-Wl,--wrap={name}" for name in re.findall(r"(?m)^(?:WRAP|DECLARE)\((\w+)", table)]


def plugin(bld, flavour, folder, install_path=None):
    """libldb loads every file in a modules folder, so each build gets its own."""
    c_target(
        bld,
        flavour,
        "cshlib",
        folder,
        target=bld.path.find_or_declare(f"{folder}/ldb_fast.so"),
        use=[product_objects(bld, flavour)],
        # defs: an undefined symbol would stop every ldb program on the machine.
        # nodelete: its fork handlers and thread destructor must stay mapped.
        linkflags=["-Wl,-soname,ldb_fast.so,-z,defs,-z,nodelete", *wrapping(bld, flavour)],
        install_path=install_path,
        chmod=Utils.O644,
    )


def test_library(bld, flavour):
    """What the unit tests and the fuzzers share."""
    return c_target(
        bld, flavour, "", f"test-lib-{flavour}", source=bld.path.ant_glob("tests/lib/*.c")
    )


def programs(bld, flavour, folder, prefix, target_folder, suffix=".c", **details):
    """One program per PREFIX*SUFFIX, with the folder's other sources and the product."""
    sources = bld.path.ant_glob(f"{folder}/*.c")
    mains = [s for s in sources if s.name.startswith(prefix) and s.name.endswith(suffix)]
    if not mains:
        return
    helpers = [s for s in sources if not s.name.startswith(prefix)]
    archive = f"ldb-fast-{flavour}"
    use = [
        c_target(bld, flavour, "cstlib", archive, [product_objects(bld, flavour)], target=archive)
    ]
    if folder.startswith("tests/"):
        use.insert(0, test_library(bld, flavour))
    if helpers:
        use.insert(0, c_target(bld, flavour, "", f"{target_folder}-helpers", source=helpers))
    for main in mains:
        path = f"{target_folder}/{main.name.removesuffix('.c')}"
        target = bld.path.find_or_declare(path)
        c_target(bld, flavour, "cprogram", path, use, source=[main], target=target, **details)


def python_package(bld):
    package = "${PYTHONDIR}/ldb_fast"
    c_target(
        bld,
        "release",
        "cshlib",
        "_native",
        source=bld.path.ant_glob(NATIVE_SOURCES),
        idx=len(FLAVOURS),
        target=bld.path.find_or_declare(f"python/ldb_fast/_native{bld.env.EXTENSION_SUFFIX}"),
        use=["PYTHON"],
        install_path=package,
        chmod=Utils.O644,
    )
    bld(
        features="subst",
        source="python/ldb-fast.in",
        target="bin/ldb-fast",
        install_path="${BINDIR}",
        chmod=Utils.O755,
    )
    sources = bld.path.find_dir("python/ldb_fast")
    files = sources.ant_glob("**/*", excl="**/__pycache__")
    bld.install_files(package, files, cwd=sources, relative_trick=True)
    for section in "15":
        bld.install_files(f"${{MANDIR}}/man{section}", bld.path.ant_glob(f"man/*.{section}"))
    bld.install_files("${DATADIR}/ldb-fast", bld.path.ant_glob("monitoring/*"))
    completion = bld.path.ant_glob("completion/*")
    bld.install_files("${DATADIR}/bash-completion/completions", completion)
