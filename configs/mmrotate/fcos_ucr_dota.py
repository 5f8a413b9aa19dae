"""Fully supervised rotated FCOS with UCR on DOTA-v1.0, for mmrotate's own tools."""

_base_ = ["mmrotate::rotated_fcos/rotated-fcos-le90_r50_fpn_1x_dota.py"]
custom_imports = {"imports": ["rsar_builder.labelling.detector.plugin"]}

coder = {"type": "UCRCoder", "dimensions": 2, "unit_circle_weight": 0.03, "m_invalid": 0.2}
model = {
    "bbox_head": {
        "type": "UCRFCOSHead",
        "angle_coder": coder,
        "loss_bbox": {"type": "PortableRotatedIoULoss", "_delete_": True},
    }
}
