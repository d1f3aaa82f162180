"""What is said of each class of fault.

tests/api_server/admission/test_schemas.py compares the verdicts.
"""

import pytest

from servegate.engine.cluster import Unreadable
from servegate.objects.edits import apply_edits
from servegate.objects.fields import Field
from servegate.schemas.definition import Definition, decode, encode, schema_of
from servegate.schemas.validation import faults_of

STEPS = "strategy.canary.steps"
SAFE, UNSAFE, NONE = True, False, None


def validated(obj, crd, *, certain=True):
    return faults_of(obj, Definition(decode(encode(schema_of(crd))), "of Widgets 1.0", certain))


def edited(obj, edit):
    return apply_edits(obj, [edit(Field(obj)["spec"])])


def top(spec):
    return spec.parent


@pytest.mark.parametrize(
    ("edit", "sort", "says", "grade"),
    [
        (lambda s: s["image"].rename("imgae"), "unknown-field", "did you mean 'image'?", SAFE),
        (lambda s: s["replicas"].rename("Replicas"), "unknown-field", "'replicas'?", UNSAFE),
        (lambda s: s["tags"].rename("tag"), "unknown-field", "did you mean 'tags'?", UNSAFE),
        (lambda s: s["interval"].rename("intervalle"), "unknown-field", "'interval'?", UNSAFE),
        (lambda s: s["imagee"].set("b"), "unknown-field", "Merge it into 'image'", NONE),
        (lambda s: s["colour"].set("b"), "unknown-field", "is no field here in the CRD of", NONE),
        (lambda s: s.at("match.exact").rename("exatc"), "unknown-field", "'exact'?", UNSAFE),
        (
            lambda s: s.at(f"{STEPS}[0].setWeight").rename("setWieght"),
            *("unknown-field", "did you mean 'setWeight'?", UNSAFE),
        ),
        (
            lambda s: s.at(STEPS).move(s.at("strategy.steps")),
            *("unknown-field", "this belongs under spec.strategy.canary", UNSAFE),
        ),
        (
            lambda s: s.at(f"{STEPS}[1].pause.duration").move(s.at(f"{STEPS}[1].duration")),
            *("unknown-field", f"this belongs under spec.{STEPS}[1].pause", UNSAFE),
        ),
        (lambda s: s["image"].move(s.at("match.image")), "unknown-field", "under spec", SAFE),
        (lambda s: s.move(top(s).at("metadata.spec")), "unknown-field", "at the top", SAFE),
        (
            lambda s: top(s).at("metadata.labels").rename("lables"),
            "unknown-field",
            "labels",
            UNSAFE,
        ),
        (lambda s: top(s).at("status.done").set(1), "unknown-field", "'done'", NONE),
        (lambda s: s.at("plugin.timeout").rename("timeuot"), "near-miss", "is stored, but", UNSAFE),
        (lambda s: s["replicas"].set("2"), "type", "string '2', where the CRD of", SAFE),
        (lambda s: s["paused"].set("false"), "type", "wants true or false", SAFE),
        (lambda s: s.at("limits.80").set("x"), "type", "'80' is the string 'x'", NONE),
        (lambda s: s["surge"].set([]), "type", "wants a string or an integer", NONE),
        (lambda s: s["ports"].set({"port": 1}), "type", "Start each item with a dash", NONE),
        (lambda s: s["tags"].insert(None), "type", "an item of 'tags' is empty", NONE),
        (lambda s: top(s).at("metadata.labels.v").set(2), "type", "Kubernetes wants a", SAFE),
        (lambda s: s["policy"].set("never"), "enum", "only 'Always' and 'Never'", SAFE),
        (lambda s: s["policy"].set("Sometimes"), "enum", "string 'Sometimes'", NONE),
        (lambda s: s["image"].set(None), "required", "'spec' has no 'image'", NONE),
        (lambda s: s.at("job.kind").remove(), "required", "'job' has no 'kind'", NONE),
        (lambda s: s["replicas"].set(101), "value", "wants at most 100", NONE),
        (lambda s: s["ratio"].set(0), "value", "wants more than 0", NONE),
        (lambda s: s["interval"].set("٣s"), "value", r"a match of ^\d+(m|s)$", NONE),
        (lambda s: s["since"].set("today"), "value", "the format date-time", NONE),
        (lambda s: s.at("match.prefix").set("/"), "value", "has 'exact' and 'prefix'", NONE),
        (lambda s: s["ports"].insert({"port": 80}), "value", "the same port and protocol", NONE),
        (lambda s: s["tags"].insert("a"), "value", "the value of an earlier one", NONE),
        (lambda s: top(s).at("metadata.name").set("A_b"), "value", "lower-case letters", NONE),
        (lambda s: top(s)["apiVersion"].set("example.com/v1alpha1"), "api-version", "/v1'", SAFE),
    ],
)
def test_one_fault_is_one_finding_and_its_remedy_removes_it(
    widget, widget_crd, edit, sort, says, grade
):
    broken = edited(widget, edit)
    [fault] = validated(broken, widget_crd)
    assert fault.sort == f"schema-{sort}"
    assert says in f"{fault.message} {fault.fix}"
    assert (fault.remedy and fault.remedy.safe) is grade
    if fault.remedy:
        assert validated(apply_edits(broken, fault.remedy.edits), widget_crd) == []


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s["policy"].remove(),
        lambda s: s["policy"].set(None),
        lambda s: s["replicas"].set(None),
        lambda s: s["replicas"].set(2.0),
        lambda s: s["owner"].set(None),
        lambda s: s["surge"].set(3),
        lambda s: s.at("volumes[0].any").set({"thing": 1}),
        lambda s: top(s).at("status.ready").set("ignored on a write"),
        lambda s: s["replicas"].set("${REPLICAS}"),
        lambda s: s["policy"].set("$(POLICY)"),
        lambda s: top(s).at("metadata.name").set("app-${ENV}"),
    ],
)
def test_passes(widget, widget_crd, edit):
    assert validated(edited(widget, edit), widget_crd) == []


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s["image"].rename("imgae"),
        lambda s: s["replicas"].set("2"),
        lambda s: s["policy"].set("never"),
    ],
)
def test_another_release_may_take_it_as_written_so_no_remedy_is_safe(widget, widget_crd, edit):
    [fault] = validated(edited(widget, edit), widget_crd, certain=False)
    assert not fault.remedy.safe


def test_a_version_is_changed_only_by_the_clusters_crd_and_if_all_fields_fit(widget, widget_crd):
    old = widget | {"apiVersion": "example.com/v1alpha1"}
    [by_another_release] = validated(old, widget_crd, certain=False)
    [with_a_former_field] = validated(edited(old, lambda s: s["colour"].set("red")), widget_crd)
    assert (by_another_release.remedy, with_a_former_field.remedy) == (None, None)


@pytest.mark.parametrize(
    "edits",
    [
        lambda s: [s["replicas"].set("101")],
        lambda s: [s["replicas"].remove(), s["replcias"].set("many")],
        lambda s: [s["ports"].remove(), s["Ports"].set({"port": 80})],
        lambda s: [s["tags"].remove(), s["Tags"].set([{"a": "b"}])],
        lambda s: [s["interval"].set(5)],
    ],
)
def test_no_remedy_leaves_its_field_invalid(widget, widget_crd, edits):
    [fault] = validated(apply_edits(widget, edits(Field(widget)["spec"])), widget_crd)
    assert fault.remedy is None


def test_a_schema_is_kept_once_however_often_it_repeats(widget_crd):
    alone = len(encode(schema_of(widget_crd)))
    served = widget_crd["spec"]["versions"][1]
    widget_crd["spec"]["versions"] += [served | {"name": f"v{n}"} for n in range(2, 6)]
    assert b"Left out" not in encode(schema_of(widget_crd))
    assert len(encode(schema_of(widget_crd))) < alone * 1.1


@pytest.mark.parametrize("broken", [{"type": "text"}, {"type": "string", "pattern": "("}])
def test_an_invalid_crd_is_named_as_such(widget, widget_crd, broken):
    root = Field(widget_crd).at("spec.versions[1].schema.openAPIV3Schema")
    crd = apply_edits(widget_crd, [root.at("properties.spec.properties.image").set(broken)])
    with pytest.raises(Unreadable, match="invalid"):
        validated(widget, crd)


def test_a_patch_of_a_crd_is_no_crd(widget_crd):
    del widget_crd["spec"]["versions"][1]["schema"]
    assert schema_of(widget_crd) is None


def with_field(crd, name, schema):
    root = Field(crd).at("spec.versions[1].schema.openAPIV3Schema")
    return apply_edits(crd, [root.at("properties.spec.properties")[name].set(schema)])


def test_labels_at_the_top_are_the_objects_own_even_if_the_spec_has_some(widget, widget_crd):
    crd = with_field(widget_crd, "labels", {"type": "object", "additionalProperties": True})
    [fault] = validated({"labels": {"team": "a"}} | widget, crd)
    assert (fault.fix, fault.remedy) == ("Merge it into metadata.labels.", None)

    stray = {"labels": widget["metadata"].pop("labels")}
    [fault] = validated(stray | widget, crd)
    assert apply_edits(stray | widget, fault.remedy.edits)["metadata"]["labels"] == stray["labels"]

    del widget["status"]
    [after_the_spec] = validated(widget | stray, crd)
    assert "under metadata or under spec" in after_the_spec.message
    assert not after_the_spec.remedy


def test_a_like_name_of_another_type_is_no_remedy(widget, widget_crd):
    crd = with_field(widget_crd, "blueprints", {"type": "array", "items": {"type": "object"}})
    [fault] = validated(edited(widget, lambda s: s["blueprintName"].set("a")), crd)
    assert "did you mean 'blueprints'?" in fault.message
    assert not fault.remedy


def test_a_far_place_that_the_object_lacks_is_only_a_guess(widget, widget_crd):
    widget["spec"]["steps"] = widget["spec"].pop("strategy")["canary"]["steps"]
    [fault] = validated(widget, widget_crd)
    assert "this may belong under spec.strategy.canary" in fault.message


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ("every daily weekly", "one of 'daily' and 'weekly', and 'plan' has 'daily' and 'weekly'"),
        ("every", "one of 'daily' and 'weekly', and 'plan' has none"),
        ("daily", "has 'daily', which is not a combination"),
    ],
)
def test_alternatives_are_named_by_what_sets_them_apart(widget, widget_crd, given, says):
    plan = {
        "type": "object",
        "properties": {key: {"type": "integer"} for key in ("every", "daily", "weekly")},
        "oneOf": [{"required": ["every", key]} for key in ("daily", "weekly")],
    }
    widget["spec"]["plan"] = dict.fromkeys(given.split(), 1)
    [fault] = validated(widget, with_field(widget_crd, "plan", plan))
    assert says in fault.message
