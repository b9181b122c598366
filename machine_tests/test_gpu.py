"""A real NVIDIA GPU that nothing else uses, and a torch that is built for it: `make test-gpu`."""

import shlex
import sys

import pynvml
import pytest
from support import wait_until

from autoft.backends.local import gpus

GIB = 1 << 30
HOLD = "held = torch.ones(2**30, dtype=torch.uint8, device='cuda'); torch.cuda.synchronize()"
NOISE = 100 << 20  # less than a CUDA context takes


@pytest.fixture(scope="module")
def cards():
    found = gpus.survey(None)
    assert found.driver and found.gpus, found.driver_error or "no NVIDIA GPU was found"
    assert not any(gpu.busy for gpu in found.gpus), "another program runs on a GPU"
    return found.gpus


@pytest.fixture
def taken(cards):
    """Returns how much more memory of GPU 0 is in use than at the test's start."""
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByUUID(cards[0].identity)
    before = pynvml.nvmlDeviceGetMemoryInfo(handle).used
    yield lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).used - before
    pynvml.nvmlShutdown()


def test_each_trial_stays_on_its_gpu_whatever_the_script_sets(project, cards):
    project.script("""
        os.environ["CUDA_VISIBLE_DEVICES"] = "0,1"
        import torch
        assert torch.cuda.device_count() == 1
        touch(f"{trial} GPU-{torch.cuda.get_device_properties(0).uuid}"); print(x)
    """)
    project.run(f"--popsize={len(cards)}", "--round=1")
    for row in project.rows():
        assert (project.signals / f"{row['trial']} {cards[int(row['gpu'])].identity}").exists()
    assert len({row["gpu"] for row in project.rows()}) == len(cards)
    assert "no such GPU" in project.autoft("run", "train.py", "--gpu=99", status=2).stderr


def test_two_trials_share_a_gpu_and_another_search_sees_it_busy(project, taken):
    project.script(f"import torch; {HOLD}; touch(f'holds {{trial}}'); wait_for('go'); print(x)")
    search = project.start_run("--gpu=0", "--trials_per_gpu=2", "--popsize=2", "--round=1")
    project.wait_for("holds 0", "holds 1")
    assert taken() > 2 * GIB and gpus.survey(["0"]).gpus[0].busy
    project.touch("go")
    assert search.wait() == 0


def test_auto_adds_a_trial_and_runs_it_again_alone_if_memory_runs_out(project, cards):
    project.script("""
        import torch
        total = torch.cuda.mem_get_info()[1]
        # Trial 1 fits only on an empty card.
        held = torch.empty(int(total * (0.8 if trial else 0.25)), dtype=torch.uint8, device="cuda")
        weight = torch.ones(8, device="cuda", requires_grad=True)
        optimizer = torch.optim.SGD([weight], x)
        print("val_acc", x)
        while not touched("go"):
            weight.sum().backward(); optimizer.step(); time.sleep(0.002)
        print("val_acc", x)
    """)
    search = project.start_run("--gpu=0", "--metric=val_acc", "--n_trials=2")
    wait_until(lambda: len(project.events("shared")) > 1)
    project.touch("go")
    shown = search.communicate()[0]
    assert "GPU 0 now runs 2 trials" in shown and "beside another (out of memory)" in shown
    assert [row["state"] for row in project.rows()] == ["finished"] * 2


def test_a_real_out_of_memory_error(project, cards):
    project.script("import torch; torch.empty(2**42 if trial else 1, device='cuda'); print(x)")
    project.run("--gpu=0", "--popsize=2", "--round=1")
    assert [row["reason"] for row in project.rows()] == ["", "out of memory"]


def test_memory_is_free_before_the_trial_after_a_stopped_one(project, taken):
    project.script(f"""
        if trial == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            import torch; {HOLD}; touch("holds"); time.sleep(1000)
        touch("next"); wait_for("go"); print(x)
    """)
    search = project.start_run("--gpu=0", "--popsize=2", "--round=1", "--timeout=30")
    project.wait_for("holds")
    assert taken() > GIB
    project.wait_for("next")
    assert taken() < NOISE
    project.touch("go")
    assert search.wait() == 0


def test_a_fork_server_holds_no_gpu_memory_and_its_trials_use_cuda(project, taken):
    project.script("""
        assert "libtorch" in open(f"/proc/{os.getppid()}/maps").read()
        touch("began"); wait_for("go")
        touch(f"drew {torch.rand(1, device='cuda').item()}"); print(x)
    """)
    imports = "import torch\nfrom transformers import Trainer\n"
    project.write("train.py", imports + (project.path / "train.py").read_text())
    search = project.start_run("--gpu=0", "--trials_per_gpu=1", "--popsize=3", "--round=1")
    project.wait_for("began")
    assert taken() < NOISE
    project.touch("go")
    assert search.wait() == 0 and len(list(project.signals.glob("drew *"))) >= 3


DISTRIBUTED = """
    import argparse, torch, torch.distributed as dist
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float, default=0.1)
    args = parser.parse_args()
    dist.init_process_group("nccl")
    torch.manual_seed(0)
    inputs = torch.randn(512, 16)
    data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
    batches = torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=True)
    net = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.GELU(), torch.nn.Linear(64, 1))
    model = torch.compile(torch.nn.parallel.DistributedDataParallel(net.cuda()))
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.x / 10, fused=True)
    for epoch in range(3):
        model.train()
        for a, b in batches:
            optimizer.zero_grad()
            (model(a.cuda()) - b.cuda()).square().mean().backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            loss = (net(inputs.cuda()) - data.tensors[1].cuda()).square().mean()
        dist.all_reduce(loss)
        print(f"epoch {epoch} val_loss {loss.item()}")
        torch.save(net.state_dict(), "net.pt")
    dist.destroy_process_group()
"""


def test_nccl_triton_and_loader_workers_train_as_they_do_alone(project, cards):
    project.whole_script(DISTRIBUTED)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=1", "train.py"]
    options = "--gpu=0", "--metric=val_loss", "--n_trials=1", "--output_dir=out"
    summary = project.autoft("run", shlex.join(launcher), *options).stdout
    assert "proved" in summary + (project.out / "log_file.txt").read_text()
    assert not (project.path / "net.pt").exists()
    alone = project.autoft(prefix=launcher).stdout
    assert float(project.rows()[0]["score"]) == pytest.approx(float(alone.split()[-1]))


CONVOLUTIONS = """
    import argparse, torch
    from torch import nn
    parser = argparse.ArgumentParser()
    for name in ("x", "unused", "penalty"):
        parser.add_argument(f"--{{name}}", type=float, default=0.1)
    args = parser.parse_args()
    torch.backends.cudnn.deterministic = True
    layers = [[nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)] for _ in range(10)]
    net = nn.Sequential(*sum(layers, [])).cuda()
    optimizer = torch.optim.SGD(net.parameters(), args.x / 10)
    images, bins = torch.randn(64, 8, 32, 32).cuda(), torch.randint(4, (64 * 8 * 1024,)).cuda()
    for step in range(1, 41):
        torch.cuda.set_sync_debug_mode("error" if step > 2 and step & (step - 1) else "default")
        net.train()
        for _, norm in layers:
            norm.eval()
        optimizer.zero_grad()
        out = net(images)
        {noise}
        (out.square().mean() + args.penalty * out.abs().mean()).backward()
        optimizer.step()
    torch.cuda.set_sync_debug_mode("default")
    print("val_loss", net.eval()(images).square().mean().item())
    torch.save(net.state_dict(), "net.pt")
"""
# The gradient of an indexed read is added up by atomic operations, in any order.
ATOMIC = "out = out + net[-1].bias.index_select(0, bins).view(out.shape)"


@pytest.mark.parametrize(
    ("noise", "said"), [("", "unused has no effect"), (ATOMIC, "unused is not shown to act")]
)
def test_controls_on_a_gpu_and_no_sync_in_an_ordinary_step(project, cards, noise, said):
    entry = "- {{name: {}, type: float, init_value: 0.1, min: 0.05, max: 0.9}}\n"
    params = "param_list:\n" + "".join(map(entry.format, ["x", "unused", "penalty"]))
    project.whole_script(CONVOLUTIONS.format(noise=noise), params)
    shown = project.run("--gpu=0", "--metric=val_loss", "--n_trials=2", "--seed=0").stdout
    assert [row["state"] for row in project.rows()] == ["finished"] * 2
    assert said in shown and "penalty has no" not in shown and "penalty is not" not in shown
