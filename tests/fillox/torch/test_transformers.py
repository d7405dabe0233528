import pytest
import torch
import transformers as hf
from scipy import stats

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.architectures import ARCHITECTURES
from tests.fillox.torch.oracle import differing, executed, rows, sampled, tensors, ties

each = pytest.mark.parametrize("factory", ARCHITECTURES.values(), ids=ARCHITECTURES)


@each
def test_model_equals_its_constructor_really_run_and_a_filled_meta_model(factory):
    plan, expected = executed(factory)
    with torch.device("meta"):
        empty = factory()
    for model in ft.materialize(factory, seed=0), plan.fill(empty, seed=0):
        assert differing(model, expected) == []
        assert ties(model) == ties(expected)


@each
def test_each_tensor_has_the_stock_distribution_and_the_model_trains(factory):
    torch.manual_seed(0)
    stock, again = tensors(factory()), tensors(factory())
    model = ft.materialize(factory, seed=0)
    for name, tensor in tensors(model).items():
        fixed = stock[name] == again[name]
        assert torch.equal(tensor[fixed], stock[name][fixed]), name
        if not fixed.all():
            samples = (x[~fixed].detach().numpy() for x in (tensor, stock[name]))
            # About 250 tensors in all, so a false alarm has odds of 1 in 4,000.
            assert stats.ks_2samp(*samples).pvalue > 1e-6, name

    tokens = torch.randint(3, 60, (2, 8))
    batch = {"input_ids": tokens, "labels": tokens}
    if isinstance(model, hf.ViTForImageClassification):
        batch = {"pixel_values": torch.randn(2, 3, 16, 16), "labels": torch.tensor([0, 1])}
    before = model.eval()(**batch).loss
    before.backward()
    torch.optim.SGD(model.parameters(), lr=1e-3).step()
    assert model(**batch).loss < before


@each
@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_saved_model_loads_with_no_missing_key_and_equals_materialize(factory, dtype, tmp_path):
    model = ft.materialize(factory, seed=3, dtype=dtype)
    shards = ft.record(factory).save(tmp_path, seed=3, dtype=dtype, max_shard_size=10_000)
    assert len(shards) > 1
    loaded, report = type(model).from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    assert not set(differing(loaded, model)) & set(model.state_dict())
    assert ties(loaded) == ties(model)


def test_a_parents_redraw_wins_and_a_tie_takes_its_first_name():
    model = ft.materialize(ARCHITECTURES["gpt2"], seed=0)
    for name, std in ("transformer.h.1.mlp.c_proj.weight", 0.01), ("transformer.wte.weight", 0.02):
        tensor = model.get_parameter(name)
        assert torch.equal(tensor, sampled(tensor.shape, fx.Normal(std=std), name))
    assert model.lm_head.weight is model.transformer.wte.weight


def test_recording_under_the_meta_device_still_runs_the_models_initialisation():
    with torch.device("meta"):
        plan = ft.record(ARCHITECTURES["llama"])
    assert rows(plan)["lm_head.weight"] == (repr(fx.Normal(std=0.02)), "reproducible")


def test_a_model_far_larger_than_memory_is_recorded_and_one_layer_of_it_filled():
    config = hf.LlamaConfig(
        vocab_size=1 << 32, hidden_size=64, intermediate_size=64, pad_token_id=0
    )
    config.num_hidden_layers = 2
    plan = ft.record(lambda: hf.LlamaForCausalLM(config))
    with torch.device("meta"):
        layer = hf.LlamaForCausalLM(config).model.layers[1]
    plan.fill(layer, seed=0, prefix="model.layers.1")
    expected = sampled((64, 64), fx.Normal(std=0.02), "model.layers.1.mlp.up_proj.weight")
    assert torch.equal(layer.mlp.up_proj.weight, expected)


def test_a_stage_is_filled_by_name_and_a_renumbered_one_is_refused():
    factory = ARCHITECTURES["gemma"]
    plan, whole = ft.record(factory), tensors(ft.materialize(factory, seed=0))
    with torch.device("meta"):
        stage, renumbered = factory(), factory()
    stage.model.embed_tokens = stage.model.layers[0] = None
    held = tensors(plan.fill(stage, seed=0))
    assert "lm_head.weight" in held
    assert all(torch.equal(tensor, whole[name]) for name, tensor in held.items())
    del renumbered.model.layers[0]
    with pytest.raises(ValueError, match="is layer 1 of the model"):
        plan.fill(renumbered, seed=0)
