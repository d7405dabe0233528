import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
import transformers

from fillox._files import header
from fillox.torch import materialize, record
from tests.fillox.cli.running import COMMAND, ENVIRONMENT, contents, refuse, succeed
from tests.support.advice import quoted

BERT = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 24}
BERT |= {"num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = BERT | {"num_key_value_heads": 1, "pad_token_id": 0}
GPT2 = {"vocab_size": 50, "n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 8}
GPT2 |= {"bos_token_id": 1, "eos_token_id": 1}
T5 = {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 2, "num_heads": 2}


def write_config(folder, **settings):
    (path := folder / "config.json").write_text(json.dumps(settings))
    return path


def llama(folder, **settings):
    return write_config(folder, **{"model_type": "llama", **LLAMA, **settings})


@pytest.mark.parametrize(
    ("architecture", "settings", "dtype"),
    [
        ("LlamaForCausalLM", LLAMA, "bfloat16"),
        ("GPT2LMHeadModel", GPT2, "float32"),
        ("BertForMaskedLM", BERT, "float32"),
        ("T5ForConditionalGeneration", T5, "float32"),
        ("MixtralForCausalLM", LLAMA | {"num_local_experts": 3}, "float32"),
    ],
)
def test_from_pretrained_finds_every_key_and_equals_materialize(
    tmp_path, architecture, settings, dtype
):
    model_class, out = getattr(transformers, architecture), tmp_path / "out"
    config = model_class.config_class(architectures=[architecture], **settings)
    config.save_pretrained(tmp_path)
    succeed("checkpoint", tmp_path, out, "--seed", 3, "--dtype", dtype, "--max-shard-size", "8kB")
    assert "regenerated and equal" in succeed("verify", out)
    loaded, report = model_class.from_pretrained(out, output_loading_info=True)
    assert not any(report.values())
    expected = materialize(lambda: model_class(config), seed=3, dtype=dtype)
    torch.testing.assert_close(loaded.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_class_and_dtype_default_from_a_config_saved_on_windows(tmp_path):
    path = llama(tmp_path, torch_dtype="bfloat16")
    path.write_text(path.read_text().replace(",", ",\r\n"), encoding="utf-16", newline="")
    succeed("checkpoint", path, out := tmp_path / "out")
    written = json.loads((out / "config.json").read_text())
    assert (written["architectures"], written["dtype"]) == (["LlamaForCausalLM"], "bfloat16")
    assert succeed("verify", out).endswith("1 tensor checked only against a stored digest\n")


def test_a_dry_run_lists_a_model_far_larger_than_memory(tmp_path):
    table = succeed("checkpoint", llama(tmp_path, vocab_size=10**11), "--dry-run")
    assert "lm_head.weight" in table
    assert "12.8 TB" in table.splitlines()[-1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "mine"}, "no model type 'mine'"),
        ({"architectures": ["Mine"]}, "no model class 'Mine'"),
        ({"architectures": ["pipeline"]}, "no model class 'pipeline'"),
        ({"attn_implementation": "someone/kernel"}, None),
        ({"_attn_implementation": "someone/kernel"}, None),
    ],
)
def test_code_that_a_config_names_is_never_run(tmp_path, settings, cause):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoModelForCausalLM"], "mine.Mine")
    arguments = "checkpoint", llama(tmp_path, auto_map=classes, **settings), tmp_path / "out"
    if cause:
        assert cause in refuse(*arguments)
    else:
        succeed(*arguments)
        assert "mine" not in (tmp_path / "out" / "config.json").read_text()
    assert not (tmp_path / "ran").exists()


def test_the_hub_is_not_asked_for_a_backbone(tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    config = write_config(tmp_path, model_type="dpt", backbone="someone/model")
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        online = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        command = [*COMMAND, "checkpoint", config, "--dry-run"]
        try:
            result = subprocess.run(command, env=ENVIRONMENT | online, capture_output=True)
        finally:
            hub.shutdown()
    assert not asked
    assert result.returncode == 2
    assert b"offline" in result.stderr.lower()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"hidden_act": "rellu"}, "KeyError: 'rellu'"),
        ({"num_hidden_layers": 10**9}, "'num_hidden_layers' is over the limit"),
        ({"num_hidden_layers": 5000}, "more tensors than the limit of 50"),
        ({"quantization_config": {"quant_method": "fp8"}}, "Remove its quantization_config"),
    ],
)
def test_a_bad_config_is_one_line_and_writes_nothing(tmp_path, monkeypatch, settings, cause):
    monkeypatch.setattr(header, "MAX_TENSORS", 50)
    assert cause in refuse("checkpoint", llama(tmp_path, **settings), tmp_path / "out")
    assert list(contents(tmp_path)) == ["config.json"]


def test_a_folder_or_file_that_is_no_config_says_so(tmp_path):
    assert "config.json: No such file" in refuse("checkpoint", tmp_path, "--dry-run")
    assert "no model_type" in refuse("checkpoint", write_config(tmp_path, a=1), "--dry-run")


def test_a_missing_dependency_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    line = refuse("checkpoint", llama(tmp_path), "--dry-run")
    assert quoted("pip install 'fillox[transformers]'", line)


def test_a_config_that_is_mended_as_advised_builds(tmp_path):
    def listed(run, **settings):
        return run("checkpoint", write_config(tmp_path, **settings), "--dry-run")

    quantised = {"model_type": "llama", **LLAMA, "quantization_config": {"quant_method": "fp8"}}
    assert quoted("Remove its quantization_config", listed(refuse, **quantised))
    assert "lm_head.weight" in listed(succeed, model_type="llama", **LLAMA)
    part = {"model_type": "blip_text_model", **BERT}
    assert quoted("it names no class. Add one", listed(refuse, **part))
    assert "embeddings" in listed(succeed, architectures=["BlipTextModel"], **part)


def test_a_class_that_transformers_lacks_is_saved_from_python(tmp_path):
    class Mine(transformers.LlamaModel):
        pass

    line = refuse("checkpoint", llama(tmp_path, architectures=["Mine"]), "--dry-run")
    assert quoted("use fillox.torch.record(factory).save(...)", line)
    record(lambda: Mine(transformers.LlamaConfig(**LLAMA))).save(tmp_path / "out", seed=0)
    succeed("verify", tmp_path / "out")


def test_a_users_own_settings_are_copied_and_never_replaced(tmp_path):
    (spec := tmp_path / "spec").mkdir()
    llama(spec, auto_map={"AutoModel": "mine.Model"})
    (spec / "generation_config.json").write_text('{"eos_token_id": [2, 7, 9]}')
    before = contents(spec)
    succeed("checkpoint", spec, tmp_path / "out")
    assert contents(tmp_path / "out")["generation_config.json"] == before["generation_config.json"]
    succeed("checkpoint", spec, spec)
    assert contents(spec).items() > before.items()


@pytest.mark.parametrize("out", ["", "model.safetensors"])
def test_an_output_that_is_not_meant_as_a_folder_is_refused(tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "OUT_DIR must name a folder" in refuse("checkpoint", llama(tmp_path), out)
