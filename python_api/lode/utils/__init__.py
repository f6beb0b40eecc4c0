from lode.utils import unique_name
from lode.utils._installation import deprecated, require_version, run_check, try_import

__all__ = ["deprecated", "require_version", "run_check", "try_import", "unique_name"]
