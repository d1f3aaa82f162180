"""The checks of vLLM: each fault in each system, and the ways in which a container starts it."""

import re
import tomllib

import pytest

from lab import vllm_flags
from servegate.engine.evaluate import Engine
from servegate.objects.fields import Field
from servegate.platform.vllm.faults import flag_problems
from servegate.platform.vllm.flags import by_release, ever_known, release_in, table
from tests.support.cases import HEALTHY
from tests.support.engine import ENGINE, objects_in, review_of, store_of
from tests.support.pod_faults import SYSTEMS, Fault, application

RULES = Engine(rule for rule in ENGINE.rules if rule.id.startswith("vllm-"))
CONFIG = objects_in(HEALTHY / "kserve-config.yaml")
IMAGE = "vllm/vllm-openai:v0.18.0"
GPU = {"limits": {"nvidia.com/gpu": "1"}}
SERVE = ["vllm", "serve", "/mnt/models"]
FAULTS = {
    "has no flag --swap-space": {"args": ["--swap_space", "4"]},
    "takes a fraction": {"args": ["--gpu-memory-utilization=90"]},
    "are one argument": {"args": ["--max-model-len 4096"]},
    "this replaces it": {"args": ["--model=/mnt/models", "--model=acme/chat"]},
    "asks for no GPU": {"resources": {}},
}


def said(system, **container):
    server = {"image": IMAGE, "command": SERVE, "resources": GPU} | container
    objects = application(system, Fault("", ""), **server)
    store = store_of([*CONFIG, *objects], of_files=False)
    review = review_of(objects[-1], cluster=store)
    return [finding.message for finding in RULES.validate(review)]


@pytest.mark.parametrize("system", SYSTEMS, ids=lambda system: system.__name__)
def test_each_fault_is_found_once_in_each_system(system):
    assert said(system, args=["--gpu-memory-utilization", "0.9"]) == []
    for words, container in FAULTS.items():
        [message] = said(system, **container)
        assert words in message


def script(line, *arguments, **variables):
    env = [{"name": name, "value": value} for name, value in variables.items()]
    return {"command": ["/bin/bash", "-c", line, "--"], "args": list(arguments), "env": env}


PRESET = 'eval "exec vllm serve /mnt/models \\\n --port 8000 \\\n ${EXTRA} \\\n $@"'
WRAPPER = "kserve/huggingfaceserver:v0.20.0"
MODULE = ["python3", "-m", "vllm.entrypoints.openai.api_server"]


def on(release, *arguments):
    return {"image": f"vllm/vllm-openai:v{release}", "args": list(arguments)}


@pytest.mark.parametrize(
    ("container", "words"),
    [
        ({"args": ["--task=embed"]}, "no flag --task"),
        ({"args": ["--task=embed"], "image": "vllm/vllm-openai:v0.11.0"}, None),
        ({"args": ["--task=embed"], "image": "vllm/vllm-openai:latest"}, None),
        ({"args": ["--enable-log-requests"], "image": "vllm/vllm-openai:v0.9.2"}, "no flag"),
        (on("0.8.2", "--speculative-model=small"), None),
        (on("0.8.3", "--speculative-model=small"), "no flag"),
        (on("0.11.2", "--guided-decoding-backend=auto"), None),
        (on("0.12.0", "--guided-decoding-backend=auto"), "no flag"),
        (on("0.32.0", "--disable-log-requests"), "no flag"),
        (on("0.33.0", "--disable-log-requests"), None),
        (on("0.10.0", "--device=cuda"), "no flag"),
        (on("0.18.0", "--max-model-length=4096"), "no flag"),
        (on("0.18.0", "--max-model=4096", "--no-enforce-eager", "-tp", "2"), None),
        (on("0.18.0", "--max-num=8"), "start of several"),
        (on("0.18.0", "--gpu-memory=90"), "--gpu-memory-utilization takes a fraction"),
        (on("0.18.0", "--tensor-parallel-size=0", "--tensor-parallel=2"), None),
        (on("0.18.0", "--enable-auto-tool-choice", "--tool-call=hermes"), None),
        (on("0.18.0", "--speculative-config.method=ngram"), None),
        (on("0.5.0", "--max_model_len=4096"), "no flag --max_model_len"),
        (on("0.5.1", "--max_model_len=4096"), None),
        (on("9.0.0", "--not-yet-invented"), None),
        (on("9.0.0", "--swap-space=4"), "no flag"),
        (on("0.8.4", "--enable-chunked-prefill=True"), None),
        (on("0.8.5", "--enable-chunked-prefill=True"), "takes no value"),
        (on("0.9.2", "--enforce-eager", "true"), "takes no value"),
        (on("0.10.0", "--enforce-eager", "true"), None),
        (on("0.11.1", "--enforce-eager", "true"), "takes no value"),
        (on("0.11.1", "--enforce-eager", "true") | {"command": MODULE}, None),
        (on("0.11.1", "--max-lora-rank=24"), "no such value"),
        (on("0.19.1", '--kv-transfer-config={"kv_buffer_size": 1g}'), "JSON"),
        (on("0.20.0", '--kv-transfer-config={"kv_buffer_size": 1g}'), None),
        ({"command": ["numactl", "--interleave=all", *SERVE]}, None),
        (script("vllm serve m -tp $(nvidia-smi --list-gpus | wc -l) --task embed"), "--task"),
        (script("pip install vllm==0.9.2\nvllm serve m --task embed"), None),
        ({"args": ["--dtype=fp8"]}, "no such value"),
        ({"args": ["--dtype", "$(DTYPE)"]}, None),
        ({"args": ["--tensor-parallel-size=0"]}, "whole number"),
        ({"args": ["--tensor-parallel-size=0", "--tensor-parallel-size=2"]}, None),
        ({"args": ["--tensor-parallel-size", "--enforce-eager"]}, "takes a value"),
        ({"args": ["--enforce-eager=true"]}, "takes no value"),
        ({"args": ["-enforce-eager"]}, "one dash"),
        ({"args": ["--enable-auto-tool-choice"]}, "needs --tool-call-parser"),
        ({"args": ["--enable-auto-tool-choice", "--config=/etc/vllm.yaml"]}, None),
        ({"args": ["--limit-mm-per-prompt", "image=2"]}, "JSON"),
        ({"args": ["--limit-mm-per-prompt", "image=2"], "image": "vllm/vllm-openai:v0.8.5"}, None),
        ({"args": ['--hf-overrides={"a": 1}']}, None),
        ({"args": ["--hf-overrides", "'{\"a\": 1}'"]}, "JSON"),
        ({"args": ["--max_model_len 4096"], "image": WRAPPER}, "not read as a flag"),
        ({"args": ["--task=embed", "--dtype=int8"], "image": WRAPPER}, None),
        ({"args": ["--gpu-memory-utilization=90"], "image": "example.org/other:1"}, None),
        ({"command": ["python", "app.py"], "args": ["--swap-space=4"]}, None),
        (script(PRESET, "--max-model-len 4096"), None),
        (script(PRESET, "--swap-space 4"), "no flag"),
        (script(PRESET, EXTRA="--gpu-memory-utilization 95"), "fraction"),
        (script("vllm serve m && other --swap-space 4"), None),
        (script("# vllm serve m --swap-space 4\nvllm serve m"), None),
        (script("vllm serve m --hf-overrides '{\"a\": 1}'"), None),
    ],
)
def test_a_command_line(container, words):
    found = [problem.message for problem in flag_problems(Field({"image": IMAGE} | container))]
    assert len(found) == bool(words), found
    assert all(words in message for message in found)


@pytest.mark.parametrize(
    ("image", "release"),
    [
        ("docker.io/vllm/vllm-openai:v0.8.5.post1@sha256:0a", (0, 8, 5)),
        ("ghcr.io/llm-d/llm-d-cuda:v0.8.1", (0, 23, 0)),
        ("ghcr.io/llm-d/llm-d-cuda:v0.1.0", None),
        ("example.org/vllm:1.2.0", None),
        ("lmcache/vllm-openai:v0.3.3", None),
        ("mirror.example.org/vllm/vllm-openai:v0.10.1.1", (0, 10, 1)),
    ],
)
def test_the_release_is_read_only_from_a_plain_image(image, release):
    assert release_in(image) == release


@pytest.mark.parametrize(
    ("container", "fix"),
    [
        (on("0.18.0", "--max-model-length=4096"), "Did you mean --max-model-len?"),
        (on("0.10.0", "--runner=pooling"), "Remove it, or use vLLM 0.10.1 or later."),
        (on("0.13.0", "--task=embed"), "Use --runner and --convert."),
    ],
)
def test_the_advice_depends_on_why_the_release_lacks_the_flag(container, fix):
    assert [problem.fix for problem in flag_problems(Field(container))] == [fix]


def test_advice_names_only_flags_of_the_releases_that_get_it():
    assert table().values.keys() | table().instead.keys() <= ever_known()
    for name, advice in table().instead.items():
        first = min(release for release, names in by_release().items() if name in names)
        later = [names for release, names in by_release().items() if release > first]
        lacking = [names for names in later if name not in names]
        assert lacking, name
        assert all(set(re.findall(r"--([a-z-]+)", advice)) <= names for names in lacking), name


def test_the_table_is_read_from_each_releases_parser(tmp_path):
    sources = {
        "0.1.0": 'parser.add_argument("--old", "-o")\nparser.add_argument("--kept")',
        "0.2.0": 'parser.add_argument("--kept")\nclass FrontendArgs:\n    new_switch: bool',
    }
    for release, source in sources.items():
        path = tmp_path / f"vllm-{release}/vllm/engine/arg_utils.py"
        path.parent.mkdir(parents=True)
        path.write_text(source)
    changes = tomllib.loads(vllm_flags.table(tmp_path))["0.2.0"]
    assert changes == {"added": "new-switch no-new-switch\n", "removed": "old\n"}
