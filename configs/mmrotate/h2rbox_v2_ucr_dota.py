"""UCR-enhanced H2RBox-v2 on DOTA-v1.0, for mmrotate's own tools."""

_base_ = ["mmrotate::h2rbox_v2/h2rbox_v2-le90_r50_fpn-1x_dota.py"]
custom_imports = {"imports": ["rsar_builder.labelling.detector.plugin"]}

coder = {"_delete_": True, "type": "UCRCoder", "dimensions": 2, "unit_circle_weight": 0.03, "m_invalid": 0.2}
model = {"bbox_head": {"type": "UCRH2RBoxV2Head", "angle_coder": coder}}
