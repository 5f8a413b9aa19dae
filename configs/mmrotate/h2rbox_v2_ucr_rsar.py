"""UCR-enhanced H2RBox-v2 on RSAR, for mmrotate's own tools."""

_base_ = ["mmrotate::h2rbox_v2/h2rbox_v2-le90_r50_fpn-1x_dota.py"]
custom_imports = {
    "imports": ["rsar_builder.labelling.detector.plugin", "rsar_builder.formats.dota.any_suffix"]
}

coder = {"_delete_": True, "type": "UCRCoder", "dimensions": 2, "unit_circle_weight": 0.05, "m_invalid": 0.2}
model = {
    "crop_size": (800, 800),
    "bbox_head": {
        "type": "UCRH2RBoxV2Head",
        "angle_coder": coder,
        "num_classes": 6,
        "rotation_agnostic_classes": [3],
        "agnostic_resize_classes": [],
    },
}

rsar = {
    "type": "AnySuffixDOTADataset",  # RSAR mixes .jpg, .png and .bmp, and mmrotate's own loader takes one
    "data_root": "data/RSAR/",
    "metainfo": {"classes": ("ship", "aircraft", "car", "tank", "bridge", "harbor")},
}
read = {"type": "mmdet.LoadImageFromFile"}
boxes = {"type": "mmdet.LoadAnnotations", "with_bbox": True, "box_type": "qbox"}
to_envelopes = {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "hbox"}}
to_rotated = {"type": "ConvertBoxType", "box_type_mapping": {"gt_bboxes": "rbox"}}
resize = {"type": "mmdet.Resize", "scale": (800, 800), "keep_ratio": True}
pad = {"type": "mmdet.Pad", "size": (800, 800)}
flip = {"type": "mmdet.RandomFlip", "prob": 0.75, "direction": ["horizontal", "vertical", "diagonal"]}
pack = {"type": "mmdet.PackDetInputs"}
train_pipeline = [read, boxes, to_envelopes, to_rotated, resize, flip, pad, pack]
test_pipeline = [read, resize, pad, boxes, to_rotated, pack]

train_dataloader = {
    "dataset": dict(
        rsar, ann_file="train/annfiles/", data_prefix={"img_path": "train/images/"}, pipeline=train_pipeline
    )
}
val_dataloader = {
    "dataset": dict(
        rsar, ann_file="val/annfiles/", data_prefix={"img_path": "val/images/"}, pipeline=test_pipeline
    )
}
test_dataloader = {
    "dataset": dict(
        rsar, ann_file="test/annfiles/", data_prefix={"img_path": "test/images/"}, pipeline=test_pipeline
    )
}
val_evaluator = test_evaluator = {"iou_thrs": [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]}
