"""Serves the manuals, and a searx whose only engine is an index of them. Arguments: the index, a scratch folder."""

import functools
import http.server
import os
import pathlib
import secrets
import sqlite3
import sys
import threading

import lxml.html
import yaml
from werkzeug.serving import make_server

MANUALS = {"python": "/usr/share/doc/python3/html", "postgresql": "/usr/share/doc/postgresql-doc-15/html"}
COMMON_WORDS = "a an and are do does for how in is of on the to what with".split()
index, home = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2])


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise PermissionError(f"searx tried to reach {arguments[0]}")


def build_index():
    draft = index.with_suffix(f".{os.getpid()}")
    database = sqlite3.connect(draft)
    database.execute("CREATE VIRTUAL TABLE pages USING fts5(path UNINDEXED, title, body, tokenize = porter)")
    for name, folder in MANUALS.items():
        for file in sorted(pathlib.Path(folder).rglob("*.html")):
            # An index page holds every word and says nothing.
            if file.stem.startswith(("genindex", "bookindex", "contents")):
                continue
            page = lxml.html.fromstring(file.read_bytes(), parser=lxml.html.HTMLParser(encoding="utf-8"))
            main = (page.xpath("//*[@role='main']") or [page.body])[0]
            title, body = (" ".join(text.split()) for text in [page.findtext(".//title", ""), main.text_content()])
            database.execute("INSERT INTO pages VALUES (?, ?, ?)", (f"{name}/{file.relative_to(folder)}", title, body))
    database.commit()
    database.close()
    draft.rename(index)


def serve_pages():
    (home / "pages").mkdir()
    for name, folder in MANUALS.items():
        (home / "pages" / name).symlink_to(folder)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=home / "pages")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def write_settings(pages):
    # Any of the query's words may match, and each is quoted so that none is taken for FTS5 syntax.
    words = """' ' || lower(replace(:query, '"', ' ')) || ' '"""
    for word in COMMON_WORDS:
        words = f"replace({words}, ' {word} ', ' ')"
    query = f"""SELECT '{pages}' || path AS url, title, snippet(pages, 2, '', '', '', 48) AS content FROM pages
        WHERE pages MATCH '"' || replace(trim({words}), ' ', '" OR "') || '"' AND rank MATCH 'bm25(0, 8, 1)'
        ORDER BY rank"""
    settings = yaml.safe_load(pathlib.Path("/usr/share/doc/searx/examples/settings.yml").read_text())
    engine = {"name": "manuals", "engine": "sqlite", "shortcut": "m", "categories": "general", "timeout": 30.0}
    settings.update(engines=[{**engine, "database": str(index), "query_str": query}], enabled_plugins=[], checker={})
    settings["server"]["secret_key"] = secrets.token_hex()
    (home / "settings.yml").write_text(yaml.safe_dump(settings))
    os.environ["SEARX_SETTINGS_PATH"] = str(home / "settings.yml")


sys.addaudithook(stay_on_loopback)
if not index.exists():
    build_index()
write_settings(serve_pages())

from searx.webapp import app  # noqa: E402 (importing it reads the settings)

searx = make_server("127.0.0.1", 0, app, threaded=True)
(home / "url").write_text(f"http://127.0.0.1:{searx.server_port}")
searx.serve_forever()
