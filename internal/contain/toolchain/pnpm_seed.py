"""Copies the packages that a project still lacks from the user's pnpm store to a private one.

Usage: seed.py PROJECT USER_STORE PRIVATE_STORE. It runs inside the sandbox. pnpm
downloads whatever this misses.
"""

import base64
import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path


def integrities(lock_file):
    try:
        return set(re.findall(r"integrity: (sha\d+-[\w+/=]+)", lock_file.read_text(errors="replace")))
    except OSError:
        return set()


def hex_digest(integrity):
    return base64.b64decode(integrity.partition("-")[2]).hex()


def copy(user, private, name):
    source, target = user / name, private / name
    if source.exists() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = f"{target}.{os.getpid()}"
        shutil.copy2(source, partial)
        os.replace(partial, target)


def copy_content(user, private, digests):
    for digest in digests:
        for suffix in "", "-exec":
            copy(user, private, f"files/{digest[:2]}/{digest[2:]}{suffix}")


def seed_from_files(user, private, wanted):
    """Up to pnpm 10, each package has a JSON file that lists its contents."""
    for digest in map(hex_digest, wanted):
        for folder in "index", "files":
            for index in user.glob(f"{folder}/{digest[:2]}/{digest[2:64]}*.json"):
                name = index.relative_to(user)
                if not (private / name).exists():
                    files = json.loads(index.read_bytes())["files"].values()
                    copy_content(user, private, (hex_digest(file["integrity"]) for file in files))
                    copy(user, private, name)


def seed_from_database(user, private, wanted):
    """Later, each has a row whose key starts with its integrity and a tab."""
    private.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect((user / "index.db").as_uri() + "?immutable=1", uri=True)) as source, \
            closing(sqlite3.connect(private / "index.db")) as target, target:
        (schema,) = source.execute("SELECT sql FROM sqlite_master WHERE name = 'package_index'").fetchone()
        target.execute(schema.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1))
        for integrity in wanted:
            rows = source.execute("SELECT key, data FROM package_index WHERE key > ? AND key < ?", (integrity + "\t", integrity + "\n"))
            for key, data in rows:
                if target.execute("INSERT OR IGNORE INTO package_index (key, data) VALUES (?, ?)", (key, data)).rowcount:
                    copy_content(user, private, (digest.decode() for digest in re.findall(rb"[0-9a-f]{128}", data)))


def main(project, user_store, private_store):
    wanted = integrities(project / "pnpm-lock.yaml") - integrities(project / "node_modules/.pnpm/lock.yaml")
    for user in user_store.glob("v*") if wanted else ():
        seed = seed_from_database if (user / "index.db").exists() else seed_from_files
        with suppress(OSError, ValueError, KeyError, sqlite3.Error):
            seed(user, private_store / user.name, wanted)


main(*map(Path, sys.argv[1:]))
