import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rstyolo.cli import main
from rstyolo.cli.arguments import read_words
from rstyolo.options.parse import MODES, keys, options_class
from tests.helpers import FIXTURES, TINY, command, python, write


def say(monkeypatch, capsys, line):
    monkeypatch.setattr(sys, "argv", ["rstyolo", *line.split()])
    try:
        main()
    except SystemExit as end:
        return end.code, "".join(capsys.readouterr())
    return 0, "".join(capsys.readouterr())


@pytest.mark.parametrize(
    "line",
    ["conf=0.5 save classes=[0,2]", "--conf 0.5 --save --classes [0,2]", "conf = 0.5, --save true classes=[0, 2]"],
)
def test_every_way_to_write_keys_gives_the_same_values(line):
    values = read_words(line.split(), {"conf", "save", "classes"}, {"save"})
    assert {name: value.lower() for name, value in values.items()} == {
        "conf": "0.5",
        "save": "true",
        "classes": "[0,2]",
    }


@pytest.mark.parametrize("mode", MODES)
def test_help_lists_every_key(monkeypatch, capsys, mode):
    status, text = say(monkeypatch, capsys, f"obb {mode} --help")
    assert status == 0 and all(f"  {name}=" in text for name in keys(options_class(mode)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train epoch=3", "Did you mean epochs"),
        ("trian data=a", "Did you mean train"),
        ("detect train", "rotated boxes only"),
        ("train epochs=many", "a whole number"),
        ("train", "needs data="),
        ("train data=dota.yaml", "captain-whu"),
        ("predict source=a.jpg", "model= is needed"),
        ("model=nothing.pt source=0 predict", "not a file"),
        ("predict model=rst26n-hrsc.pt source=nothing.jpg", "does not exist"),
        ("predict model=rst26n-hrsc.pt a.jpg", "not key=value"),
        ("val data=shapes.yaml", "either model= or predictions="),
        ("export model=rst26n.yaml", "without weights"),
        ("export model=a.pt format=coreml", "one of onnx"),
        ("train segment data=a", "rotated boxes only"),
        ("settings runs_dir=a", "project= chooses"),
        ("cfg trian", "Did you mean train"),
        ("train conf=0.5", "belongs to val, predict"),
    ],
)
def test_a_mistake_gets_one_message(monkeypatch, capsys, line, message):
    status, text = say(monkeypatch, capsys, line)
    assert status == 1 and message in text


def test_help_and_mistakes_import_nothing_heavy():
    code = """
import contextlib, sys
from rstyolo.cli import main
for sys.argv in ["", "--help"], ["", "train", "--help"], ["", "predict", "modle=a"]:
    with contextlib.suppress(SystemExit):
        main()
print({"numpy", "torch", "cv2", "rich", "pydantic"} & set(sys.modules))
"""
    assert python(code).splitlines()[-1] == "set()"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("tra", "train track"), ("train imgs", "imgsz="), ("obb train epochs=1 box_loss=kl", "box_loss=kld")],
)
def test_the_shell_completes_modes_keys_and_values(monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_RSTYOLO_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"rstyolo {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert say(monkeypatch, capsys, "")[1].split() == offered.split()


def replace_mode(monkeypatch, mode, run):
    monkeypatch.setitem(sys.modules, f"rstyolo.commands.{mode}", SimpleNamespace(run=run))


@pytest.mark.parametrize(
    "line",
    [
        "obb train batch=-1 name=track",
        "train obb --batch -1 --name track",
        "name = track task=obb mode=train batch=-1",
        "cfg=keys.yaml batch=-1",
    ],
)
def test_the_task_the_mode_and_the_keys_come_in_any_order(monkeypatch, capsys, line):
    write("keys.yaml", "mode: train\nname: track\n")
    received = []
    replace_mode(monkeypatch, "train", received.append)
    assert say(monkeypatch, capsys, line) == (0, "")
    assert (received[0].given, received[0].name) == ({"batch", "name"}, "track")


@pytest.mark.parametrize("mode", MODES)
def test_sigterm_unwinds_every_mode_and_exits_as_ctrl_c_does(monkeypatch, capsys, mode):
    unwound = []

    def run(options):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            unwound.append(mode)

    replace_mode(monkeypatch, mode, run)
    before = signal.getsignal(signal.SIGTERM)
    needed = "to=yolo" if mode == "convert" else "model=a.pt" if "model" in keys(options_class(mode)) else ""
    assert say(monkeypatch, capsys, f"{mode} {needed}")[0] == 130
    assert unwound == [mode] and signal.getsignal(signal.SIGTERM) is before


def test_skipped_files_give_their_own_exit_status(monkeypatch, capsys):
    replace_mode(monkeypatch, "predict", lambda options: SimpleNamespace(skipped=["a.jpg"]))
    assert say(monkeypatch, capsys, "predict model=a.pt")[0] == 3


def test_copy_cfg_keeps_an_edited_copy(monkeypatch, capsys):
    assert say(monkeypatch, capsys, "copy-cfg")[0] == 0
    copy = Path("default_copy.yaml")
    edited = copy.read_text("utf-8").replace("# epochs: 100", "epochs: 7")
    write(copy, edited)
    assert say(monkeypatch, capsys, "copy-cfg")[0] == 1
    received = []
    replace_mode(monkeypatch, "train", received.append)
    say(monkeypatch, capsys, "cfg=default_copy.yaml")
    assert received[0].epochs == 7


WATCHED = """
import sys
events = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        events.append(event)
        raise OSError("no internet")
    if event in ("subprocess.Popen", "os.system") and "install" in str(arguments[:2]):
        events.append(str(arguments[:2]))
        raise OSError("no installing")
sys.addaudithook(watch)
from rstyolo.cli import main
def rstyolo(line):
    sys.argv = ["rstyolo", *line.split()]
    main()
"""


def test_no_mode_uses_the_internet_or_the_users_settings(shapes):
    settings = write("home/.config/Ultralytics/settings.json", {"runs_dir": "elsewhere", "sync": True, "mlflow": True})
    best = "model=runs/obb/train/weights/best.pt"
    lines = [f"train data={shapes} model={TINY['model']} imgsz=64 epochs=1", f"val {best}", f"export {best}"]
    lines += [f"{mode} {best} source={shapes}/images/val" for mode in ("predict", "track")]
    lines += [f"val {best} backend=openvino"]  # its analytics would start in a process of their own, so none may load
    code = f"{WATCHED}for line in {lines}: rstyolo(line)\n"
    code += "print(events + [name for name in sys.modules if name.startswith('openvino_telemetry')])"
    home = {"YOLO_CONFIG_DIR": str(settings.parents[1].absolute()), "RSTYOLO_CACHE": str(Path("cache").absolute())}
    assert python(code, **home).splitlines()[-1] == "[]"
    assert json.loads(settings.read_text()) == {"runs_dir": "elsewhere", "sync": True, "mlflow": True}
    assert list(settings.parent.iterdir()) == [settings] and not Path("elsewhere").exists()


def test_a_missing_package_is_named_and_not_installed(model):
    code = f"""{WATCHED}
sys.modules["onnx"], sys.stderr = None, sys.stdout
try:
    rstyolo("export model={model} out=a.onnx")
except SystemExit as end:
    print(end.code, events)
"""
    assert python(code).splitlines() == ["Error: this needs the package onnx: pip install onnx", "1 []"]


def test_a_closed_pipe_loses_no_results(shapes):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command("val", model=FIXTURES / "v1.onnx", data=shapes, plots=False), stdout=writer)
    os.close(writer)
    assert done.returncode == 0 and Path("runs/obb/val/metrics.json").exists()
