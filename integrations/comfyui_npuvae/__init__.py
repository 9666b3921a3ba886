"""Copy this folder into ComfyUI's custom_nodes. The nodes themselves come with the package."""

from npuvae.comfyui import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"]
