"""What Ultralytics' docs do to validate, with only the import changed."""

import json
from pathlib import Path

import numpy as np
import pytest

from rstyolo import YOLO

QUICK = {"data": "data.yaml", "plots": False}


@pytest.fixture(scope="module")
def metrics(user_files, tmp_path_factory):
    return YOLO(user_files / "best.pt").val(data=user_files / "data.yaml", project=tmp_path_factory.mktemp("val"))


@pytest.fixture
def stored(metrics):
    """The figures as the command line writes them."""
    return json.loads((metrics.save_dir / "metrics.json").read_text())


def of_classes(stored, name):
    return [figures[name] for figures in stored["classes"].values() if figures["instances"]]


def test_box_has_the_mean_scores(metrics, stored):
    box = metrics.box
    expected = [stored[name] for name in ("mAP50-95", "mAP50", "mAP75", "precision", "recall")]
    assert [box.map, box.map50, box.map75, box.mp, box.mr] == pytest.approx(expected) and box.map50 > 0.3


def test_box_has_the_ap_of_each_class(metrics, stored):
    box = metrics.box
    assert box.ap50 == pytest.approx(of_classes(stored, "mAP50"))
    assert box.ap == pytest.approx(of_classes(stored, "mAP50-95"))
    assert box.maps[box.ap_class_index] == pytest.approx(box.ap) and box.all_ap.shape == (len(box.ap), 10)


def test_box_has_the_precision_recall_and_f1_of_each_class(metrics, stored):
    precision, recall = np.array(of_classes(stored, "precision")), np.array(of_classes(stored, "recall"))
    assert metrics.box.p == pytest.approx(precision) and metrics.box.r == pytest.approx(recall)
    assert metrics.box.f1 * (precision + recall) == pytest.approx(2 * precision * recall)


def test_results_come_as_lists(metrics, stored):
    names = ("precision", "recall", "mAP50", "mAP50-95")
    assert metrics.mean_results() == pytest.approx([stored[name] for name in names])
    assert metrics.class_result(0) == pytest.approx([of_classes(stored, name)[0] for name in names])


def test_fitness_is_the_map(metrics, stored):
    assert metrics.fitness == metrics.box.fitness() == pytest.approx(stored["mAP50-95"])


def test_results_dict_has_the_columns_of_results_csv(metrics, stored):
    assert list(metrics.results_dict) == [*metrics.keys, "fitness"]
    assert metrics.results_dict["metrics/mAP50(B)"] == pytest.approx(stored["mAP50"])


def test_speed_and_save_dir_describe_the_run(metrics):
    assert metrics.speed.keys() == {"preprocess", "inference", "loss", "postprocess"} and metrics.speed["inference"] > 0
    assert (metrics.save_dir / "confusion_matrix.png").is_file()


def test_classes_have_names_and_counts(metrics, stored):
    assert list(metrics.names.values()) == list(stored["classes"]) and metrics.nt_per_class.sum() == stored["instances"]


def test_the_curves_are_sampled(metrics):
    recall, precision, *_ = metrics.curves_results[0]
    assert len(metrics.curves) == 4 and metrics.box.f1_curve.shape == precision.shape == (len(metrics.box.p), 1000)
    assert np.trapezoid(precision, recall) == pytest.approx(metrics.box.ap50, abs=0.005)


def test_the_confusion_matrix_counts_every_label(metrics):
    assert metrics.confusion_matrix.matrix.sum(0)[:-1].tolist() == metrics.nt_per_class.tolist()


def test_the_confusion_matrix_becomes_a_table(metrics):
    assert metrics.confusion_matrix.to_df()["Predicted"].to_list() == [*metrics.names.values(), "background"]


def test_the_summary_has_a_row_for_each_class(metrics, stored):
    assert [row["mAP50"] for row in metrics.summary()] == pytest.approx(of_classes(stored, "mAP50"), abs=1e-5)


def test_the_summary_becomes_a_table_csv_and_json(metrics, stored):
    instances = of_classes(stored, "instances")
    assert metrics.to_df()["Instances"].to_list() == instances and metrics.to_csv().startswith("Class,Images")
    assert [row["Instances"] for row in json.loads(metrics.to_json())] == instances


def test_each_image_has_its_own_counts(metrics):
    images = metrics.box.image_metrics
    assert len(images) == 4
    for name, counts in images.items():
        labels = Path("labels/val", name).with_suffix(".txt").read_text().splitlines()
        assert counts["tp"] + counts["fn"] == len(labels) and counts["recall"] == counts["tp"] / len(labels)


def test_the_usual_keys_are_accepted(model):
    metrics = model.val(
        **QUICK, imgsz=128, batch=16, conf=0.25, iou=0.6, device="cpu", workers=0, rect=True, half=False
    )
    assert metrics is model.metrics and metrics.box.map50 > 0.3


def test_the_test_split_is_scored(model):
    assert model.val(**QUICK, split="test").images == 2


def test_detections_are_saved(model):
    folder = model.val(**QUICK, save_json=True, save_txt=True, save_conf=True, project="out", name="v").save_dir
    assert len(list(folder.glob("labels/*.txt"))) == 4 and folder == Path("out/v")


def test_chosen_classes_are_scored(model):
    assert model.val(**QUICK, classes=[0]).box.ap_class_index.tolist() == [0]


def test_all_classes_are_scored_as_one(model):
    assert len(model.val(**QUICK, single_cls=True).box.ap50) == 1


def test_an_export_is_scored_like_its_checkpoint(model):
    exported = YOLO(model.export(format="onnx"))
    assert exported.val(**QUICK).box.map == pytest.approx(model.val(**QUICK).box.map, abs=0.01)


def test_validation_events_come_in_order_and_end_with_the_scores(model):
    events, seen = ["on_val_start", "on_val_batch_start", "on_val_batch_end", "on_val_end"], {}
    for event in events:
        model.add_callback(event, lambda validator, event=event: seen.update({event: validator.metrics}))
    metrics = model.val(**QUICK)
    assert list(seen) == events and seen["on_val_end"] is metrics
