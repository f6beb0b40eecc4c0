from lode.utils import unique_name

__all__ = ["unique_name"]
