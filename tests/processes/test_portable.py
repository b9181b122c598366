"""The code for macOS, run on Linux through whole searches."""

import sys

import pytest

# Changes `sys.platform` for autoft's own files, and for no library.
AS_ON_MACOS = """
import sys
class Platform(str):
    def __eq__(self, other):
        file = sys._getframe(1).f_code.co_filename
        is_ours = "/autoft/" in file and "site-packages" not in file
        return other == ("darwin" if is_ours else "linux")
    def __ne__(self, other):
        is_ours = "/autoft/" in sys._getframe(1).f_code.co_filename
        return other != ("darwin" if is_ours else "linux")
    __hash__ = str.__hash__
sys.platform = Platform("linux")
"""
SUPERVISOR = (
    AS_ON_MACOS + "import runpy; del sys.argv[0]; runpy.run_path(sys.argv[0], {}, '__main__')"
)
COMMAND = f"""{AS_ON_MACOS}
from autoft.processes import tree
assert "-I" not in tree._SUPERVISOR
tree._SUPERVISOR[-1:-1] = ["-c", {SUPERVISOR!r}]
from autoft.cli.main import main
sys.exit(main())
"""
AUTOFT = [sys.executable, "-c", COMMAND]
DAEMON = """
assert os.environ["AUTOFT_PIPE"] == ""
if not os.fork():
    os.setsid()
    if os.fork(): os._exit(0)
    time.sleep(1000)
os.wait()
"""


def test_a_search_keeps_the_project_and_leaves_no_daemon(project):
    mine = project.write("model.pt", "mine")
    project.script(DAEMON + "open('model.pt', 'w').write(str(x)); print(x)")
    project.run("--popsize=2", "--round=1", prefix=AUTOFT)
    best = max(float(row["score"]) for row in project.rows())
    assert float((project.out / "best_model/model.pt").read_text()) == best
    assert mine.read_text() == "mine" and not project.processes()


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_an_ended_search_resumes(project, ending):
    project.script(DAEMON + "touch('began'); wait_for('go'); print(x)")
    search = project.start_run("--budget=1", prefix=AUTOFT)
    project.wait_for("began")
    getattr(search, ending)()
    assert search.wait() == {"terminate": 130, "kill": -9}[ending]
    project.touch("go")
    project.autoft("resume", "out", prefix=AUTOFT)
    assert [row["state"] for row in project.rows()] == ["finished"]
