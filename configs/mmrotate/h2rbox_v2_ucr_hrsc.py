"""UCR-enhanced H2RBox-v2 on HRSC2016, for mmrotate's own tools."""

_base_ = ["mmrotate::h2rbox_v2/h2rbox_v2-le90_r50_fpn-6x_hrsc.py"]
custom_imports = {"imports": ["rsar_builder.labelling.detector.plugin"]}

coder = {"_delete_": True, "type": "UCRCoder", "dimensions": 2, "unit_circle_weight": 0.05, "m_invalid": 0.1}
model = {"bbox_head": {"type": "UCRH2RBoxV2Head", "angle_coder": coder}}
