"""A download is shared by its URL, and nothing that a script makes of it."""

import http.server
import io
import tarfile
import threading

import pytest

THREE = "--popsize=3", "--round=1"
LOOPBACK = {"no_proxy": "127.0.0.1"}


@pytest.fixture
def server():
    """Serves an archive and a counter on loopback, and lists the requests."""
    archive, requests = io.BytesIO(), []
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(__file__, "set/rows")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = b"%d" % len(requests) if self.path == "/count" else archive.getvalue()
            self.send_response(302 if self.path == "/a.tar" else 200)
            self.send_header("Location", f"/signed?at={len(requests)}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


@pytest.mark.parametrize(
    "fetch",
    [
        "urlretrieve(url, 'data/a.tar'); shutil.unpack_archive('data/a.tar', 'data')",
        "open('data/a.tar', 'wb').write(urlopen(url).read()); os.system('tar xf data/*r -C data')",
        "tarfile.open(fileobj=io.BytesIO(requests.get(url).content)).extractall('data')",
    ],
)
def test_a_file_is_fetched_once_and_what_is_made_from_it_is_private(project, server, fetch):
    url, requests = server
    project.script(f"""
        import io, requests, shutil, tarfile
        from urllib.request import urlopen, urlretrieve
        url = "{url}/a.tar"
        def download():
            os.mkdir("data"); {fetch}
            os.utime("data/set/rows", (9, 9)); open("data/features", "w").write(str(x))
        if not os.path.exists("data"): download()
        assert open("data/set/rows").read().startswith('\"\"\"A download')
        print(open("data/features").read()); open("net.pt", "w").close()
    """)
    before = project.snapshot()
    project.run(*THREE, env=LOOPBACK)
    assert requests == ["/a.tar", "/signed?at=1"] and project.snapshot() == before
    assert all(float(row["score"]) == float(row["x"]) for row in project.rows())
    assert [path.name for path in (project.out / "best_model").iterdir()] == ["net.pt"]
    assert list(project.out.glob("trials/**/a.tar")) == []


def test_a_service_is_asked_each_time(project, server):
    project.script(f"import urllib.request as r; print(int(r.urlopen('{server[0]}/count').read()))")
    project.run(*THREE, env=LOOPBACK)
    assert [float(row["score"]) for row in project.rows()] == [1, 2, 3]


def test_the_hub_fills_one_cache_whatever_folder_the_script_names(project):
    project.script("""
        from huggingface_hub import hf_hub_download
        path = hf_hub_download("distilbert/distilgpt2", "config.json", cache_dir="cache")
        print(os.stat(path).st_ino); open("net.pt", "w").close()
    """)
    project.run("--popsize=2", "--round=1", env={"HF_HUB_DISABLE_TELEMETRY": "1"})
    (fetched,) = project.out.glob("downloads/hub/*/snapshots/*/config.json")
    assert [float(row["score"]) for row in project.rows()] == [fetched.stat().st_ino] * 2
    assert [path.name for path in (project.out / "best_model").iterdir()] == ["net.pt"]
