"""Adapters and new heads get reproducible weights. The loaded model is not changed or copied."""

import copy
import sys
from types import SimpleNamespace

import pytest
import torch
import transformers as hf
from peft import IA3Config, LoraConfig, PeftModel, PromptTuningConfig, get_peft_model
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.architectures import ARCHITECTURES
from tests.fillox.torch.factories import Tied, linear, on_meta
from tests.fillox.torch.oracle import differing, same_bytes, sampled, tensors
from tests.support.advice import advised

pytestmark = pytest.mark.filterwarnings("error:.*PEFT")
TOKENS = torch.tensor([[3, 4, 5]])
QUERY = "base_model.model.model.layers.1.self_attn.q_proj"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    ARCHITECTURES["llama"]().save_pretrained(folder := tmp_path_factory.mktemp("llama"))
    return folder


@pytest.fixture
def loaded(checkpoint):
    return hf.AutoModelForCausalLM.from_pretrained(checkpoint)


def lora(**options):
    return LoraConfig(r=4, target_modules=["q_proj", "v_proj"], **options)


def watch(model):
    """A check that the model's present tensors are never written, moved or converted."""
    held = [(x, x.data_ptr(), x._version, x.detach().clone()) for x in tensors(model).values()]
    return lambda now: all(
        (x.data_ptr(), x._version) == (at, version)
        and same_bytes(x, before)
        and any(x is y for y in tensors(now).values())
        for x, at, version, before in held
    )


def test_lora_on_a_checkpoint_is_reproducible_trains_and_reloads(loaded, checkpoint, tmp_path):
    is_kept, logits = watch(loaded), loaded(TOKENS).logits
    model = ft.materialize(lambda: get_peft_model(loaded, lora()), seed=5)
    assert model.get_base_model() is loaded
    assert is_kept(model)
    name = f"{QUERY}.lora_A.default.weight"
    bound = ft.record(lambda: nn.Linear(32, 4)).tensors["weight"].rule
    assert torch.equal(model.get_parameter(name), sampled((4, 32), bound, name, seed=5))
    assert torch.equal(model(TOKENS).logits, logits)

    model(TOKENS, labels=TOKENS).loss.backward()
    torch.optim.SGD([x for x in model.parameters() if x.requires_grad], lr=1).step()
    assert is_kept(model)
    model.save_pretrained(tmp_path)
    again = PeftModel.from_pretrained(hf.LlamaForCausalLM.from_pretrained(checkpoint), tmp_path)
    assert torch.equal(again(TOKENS).logits, model(TOKENS).logits)
    assert not torch.equal(again(TOKENS).logits, logits)


@pytest.mark.parametrize(
    "config",
    [
        lora(init_lora_weights="gaussian"),
        lora(use_dora=True),
        lora(modules_to_save=["lm_head"]),
        LoraConfig(r=2, target_modules=["embed_tokens"]),
        IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"]),
        PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3),
    ],
    ids=["gaussian", "dora", "saved head", "embedding", "ia3", "prompt"],
)
@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_an_adapter_is_pefts_own_but_for_its_draws_and_a_plan_gives_the_same(loaded, config):
    twin, other = copy.deepcopy(loaded), copy.deepcopy(loaded)
    plan = ft.record(lambda: get_peft_model(twin, config))
    assert list(tensors(twin)) == list(tensors(loaded))
    assert all(x.requires_grad for x in twin.parameters()) or config.is_prompt_learning
    is_kept = watch(twin)
    only = "prompt_encoder.*" if config.is_prompt_learning else None
    filled = plan.fill(get_peft_model(twin, config), seed=1, only=only, allow_foreign=True)
    model = ft.materialize(lambda: get_peft_model(loaded, config), seed=1, allow_foreign=True)
    assert is_kept(filled)
    assert differing(model, filled) == []
    stock = get_peft_model(other, config)
    drawn = [name for name, x in plan.tensors.items() if isinstance(x.rule, fx.Normal | fx.Uniform)]
    assert differing(model, stock) == drawn
    assert [x.requires_grad for x in model.parameters()] == [
        x.requires_grad for x in stock.parameters()
    ]


def test_a_plan_remembers_that_peft_froze_the_backbone(loaded):
    plan, other = ft.record(lambda: get_peft_model(loaded, lora())), ARCHITECTURES["llama"]()
    plan.fill(get_peft_model(other, lora()), seed=0)
    assert torch.equal(other.lm_head.weight, loaded.lm_head.weight)


def test_a_second_adapter_leaves_the_first(loaded):
    model = get_peft_model(loaded, lora())
    is_kept = watch(model)

    def factory():
        model.add_adapter("second", lora())
        return model

    assert ft.materialize(factory, seed=0, allow_foreign=True) is model
    assert is_kept(model)
    assert list(model.peft_config) == ["default", "second"]
    assert model.get_parameter(f"{QUERY}.lora_A.second.weight").all()


def test_dtype_is_for_the_new_parameters_alone(loaded):
    is_kept = watch(loaded)
    model = ft.materialize(lambda: get_peft_model(loaded, lora()), seed=0, dtype="bfloat16")
    assert is_kept(model)
    assert {x.dtype for x in model.parameters() if x.requires_grad} == {torch.bfloat16}


def test_a_new_head_on_a_checkpoint_is_that_of_a_model_from_scratch(checkpoint):
    kind = hf.LlamaForSequenceClassification
    model, report = kind.from_pretrained(checkpoint, output_loading_info=True)
    is_kept = watch(model.model)
    ft.record(lambda: kind(model.config)).fill(model, seed=2, only=report["missing_keys"])
    assert is_kept(model)
    assert torch.equal(
        model.score.weight, sampled((2, 32), fx.Normal(std=0.02), "score.weight", seed=2)
    )


def three():
    return nn.Sequential(linear(), nn.BatchNorm1d(2), linear())


@pytest.mark.parametrize("only", [["2.*"], "2.*", ("2.weight", "2.bias"), iter(["[2].*"])])
def test_only_leaves_all_else_even_on_meta_or_unknown_to_the_plan(only):
    model = nn.Sequential(linear(), on_meta(lambda: nn.BatchNorm1d(2)), on_meta(linear), linear())
    checks = watch(model[0]), watch(model[3])
    ft.record(three).fill(model, seed=0, only=only)
    assert differing(model[2], ft.materialize(three, seed=0)[2]) == []
    assert all(is_kept(model) for is_kept in checks)
    assert all(x.is_meta for x in tensors(model[1]).values())


def test_a_fault_in_a_tensor_that_is_left_out_is_no_error():
    def factory():
        return nn.ParameterDict({"unset": torch.empty(2), "head": torch.ones(2)})

    assert ft.record(factory).fill(on_meta(factory), seed=0, only="head")["head"].tolist() == [1, 1]


def test_a_pattern_that_matches_nothing_is_refused():
    model, plan = three(), ft.record(three)
    is_kept = watch(model)
    with advised("Give whole names, or patterns") as refusal:
        plan.fill(model, seed=0, only=["0.*", "2"])
    assert "'2'" in str(refusal.value)
    assert is_kept(plan.fill(model, seed=0, only=[]))
    assert not is_kept(plan.fill(model, seed=0, only=["0.*", "2.*"]))


@pytest.mark.parametrize("how", ["tied", "tied in the plan", "a view"])
def test_half_of_a_tie_is_refused_with_both_names(how):
    model = Tied()
    if how != "tied":
        model.head.weight = nn.Parameter(torch.zeros(9, 4))
    if how == "a view":
        model.head.bias.data = model.embed.weight.data[:, 1]
    plan, is_kept = ft.record(Tied), watch(model)
    name = "head.bias" if how == "a view" else "head.weight"
    with advised("Select both of them or neither") as refusal:
        plan.fill(model, seed=0, only=name)
    assert f"{name} is tied to embed.weight" in str(refusal.value)
    assert is_kept(model)
    plan.fill(model, seed=0, only=["head.*", "embed.weight"])


def test_neighbours_in_one_storage_are_not_tied():
    model, flat = linear(), torch.zeros(6)
    model.weight.data, model.bias.data = flat[:4].view(2, 2), flat[4:]
    ft.record(linear).fill(model, seed=0, only="bias")
    assert (flat != 0).tolist() == [False] * 4 + [True] * 2


class Unreadable(torch.Tensor):
    """As a quantized weight, or one too large to copy."""

    @staticmethod
    def __new__(cls, *shape):
        return torch.Tensor._make_wrapper_subclass(cls, shape)

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        assert operator is torch.ops.aten.detach.default, operator
        return cls(*args[0].shape)


def backbone(requires_grad):
    return nn.Sequential(nn.ParameterDict({"w": nn.Parameter(Unreadable(3), requires_grad)}))


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize(
    "extend", [nn.Sequential.append, nn.Sequential], ids=["in place", "around"]
)
def test_the_backbone_is_never_read(extend, trains):
    base = backbone(trains)
    if extend is nn.Sequential.append:
        plan = ft.record(lambda: extend(base, linear()))
        assert len(base) == 1
        assert [x.status for x in plan.tensors.values()][:2] == [
            "from outside the factory",
            "reproducible",
        ]
    model = ft.materialize(lambda: extend(base, linear()), seed=0, allow_foreign=trains)
    assert (
        differing(model[1], ft.materialize(lambda: nn.Sequential(nn.ReLU(), linear()), seed=0)[1])
        == []
    )


@pytest.mark.parametrize("trains", [False, True])
def test_a_part_that_is_only_wrapped_is_put_back_by_each_fill_as_in_release_1_0(trains):
    base = nn.BatchNorm1d(2).requires_grad_(trains)
    plan, before = ft.record(lambda: nn.Sequential(base)), copy.deepcopy(base)
    base(torch.randn(3, 2))
    nn.init.zeros_(base.weight)
    plan.fill(nn.Sequential(base), seed=0, allow_foreign=True)
    assert differing(base, before) == []


def test_a_plan_copies_the_extended_model_to_other_memory_unless_it_has_changed():
    base = nn.Sequential(linear()).requires_grad_(False)
    before = copy.deepcopy(base[0])

    def record():
        return ft.record(lambda: base.append(linear()))

    def refill(plan):
        return plan.fill(on_meta(lambda: nn.Sequential(linear(), linear())), seed=0)[0]

    plan = record()
    assert differing(refill(plan), before) == []
    base[0].bias.data = torch.zeros(2)
    assert differing(plan.fill(base, seed=0)[0], before) == []
    plan = record()
    base[0].bias.zero_()
    assert not plan.fill(base, seed=0)[0].bias.any()
    with advised("Record the factory again"):
        refill(plan)
    assert differing(refill(record()), base[0]) == []


def test_a_parametrization_is_taken_off_again():
    base = parametrizations.weight_norm(linear())
    output = base(torch.ones(2))
    ft.record(lambda: parametrize.register_parametrization(base, "bias", linear()))
    ft.record(lambda: nn.Sequential(parametrize.register_parametrization(base, "weight", linear())))
    assert torch.equal(base(torch.ones(2)), output)


def test_no_placeholder_stays_in_a_module_that_is_not_returned():
    base = nn.Sequential()
    with advised("Return that module too"):
        ft.materialize(lambda: (base.append(linear()), linear())[1], seed=0)
    assert not base
    ft.materialize(lambda: nn.Sequential(base.append(linear()), linear()), seed=0)
    assert base(torch.ones(2)).all()


def test_a_change_that_would_be_made_twice_is_refused():
    base = nn.Sequential(linear()).requires_grad_(False)
    base.notes, is_kept = SimpleNamespace(heads=[]), watch(base)
    with pytest.raises(ft.RecordingError, match="adds to a tensor"):
        ft.record(lambda: (fx.add(base[0].bias.data, fx.Normal(), seed=0), linear())[1])
    assert is_kept(base)
    with advised("Make that change after the model is filled"):
        ft.materialize(lambda: base.notes.heads.append(base.append(linear())[1]) or base, seed=0)
    base.notes.heads = [ft.materialize(lambda: base.append(linear()), seed=0)[1]]


def test_an_extended_model_is_saved_by_its_own_means(tmp_path):
    base = nn.Sequential(linear()).requires_grad_(False)
    with advised("Call materialize, and save"):
        ft.record(lambda: base.append(linear())).save(tmp_path, seed=0)
    torch.save(ft.materialize(lambda: base.append(linear()), seed=0).state_dict(), tmp_path / "w")
    assert len(torch.load(tmp_path / "w")) == 4


def test_new_tensors_must_go_on_the_models_device(monkeypatch):
    base = nn.Sequential(linear()).requires_grad_(False)
    with monkeypatch.context() as patch, advised("Pass its device as device="):
        patch.setattr(sys.modules["fillox.torch._plan"], "_as_device", torch.device)
        ft.materialize(lambda: base.append(linear()), seed=0, device="cuda")
    assert len(ft.materialize(lambda: base.append(linear()), seed=0, device="cpu")) == 2


def test_a_model_that_cannot_be_found_beforehand_is_refused():
    crowd = [nn.Sequential(linear()) for _ in range(2)] + [None] * 6000
    with advised("have the factory name it"):
        ft.record(lambda: crowd[0].append(linear()))
    base = crowd[1]
    assert len(ft.record(lambda: base.append(linear())).tensors) == 4
