"""The tree has the layout that CONTRIBUTING.md describes, and names only files that it has."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FAMILY_FOLDERS = {"kernels", "gradients", "rewrites", "composites", "rules", "cuda"}
TOP_FOLDERS = (
    "cmake docs examples executor framework include ops paddle_api proto python_api tests tools"
)
FILES = [
    *(path for path in ROOT.iterdir() if path.is_file()),
    *(path for top in TOP_FOLDERS.split() for path in (ROOT / top).rglob("*") if path.is_file()),
]
# A path from the top of the tree, or any name of a C++ source or a schema.
MENTION = re.compile(
    rf"(?<![\w/.<>*$-])(?:(?:{'|'.join(TOP_FOLDERS.split())})/[\w./-]*"
    r"|\w[\w/-]*\.(?:h|cc|cu|textproto)\b)"
)
COMMENT = {
    **dict.fromkeys([".h", ".cc", ".cu", ".proto"], r"//.*"),
    **dict.fromkeys([".textproto", ".cmake", ".txt", ""], r"#.*"),
    ".py": r'#.*|"""[\s\S]*?"""',
    ".md": r"(?<!`)`[^`\n]+`",
}
# The generator writes these, or they belong to other projects.
ELSEWHERE = {
    "ops/ops.h", "ops/passes.h", "ops/cuda_kernels.h", "args.h", "defs.cc", "pir_rules.cc", "mpi.h",
}  # fmt: skip


def test_every_family_has_only_the_standard_folders():
    families = {schema.parent for schema in ROOT.glob("ops/*/*.textproto")}
    assert families
    for family in families:
        folders = {path.name for path in family.iterdir() if path.is_dir()}
        assert folders <= FAMILY_FOLDERS, family.name
        # The build would pass over a source at any other depth.
        sources = [path for path in family.rglob("*") if path.suffix in (".cc", ".cu")]
        assert [path for path in sources if path.parent.parent != family] == []


def endings(path):
    return {"/".join(path.parts[start:]) for start in range(len(path.parts))}


def test_comments_and_pages_name_only_files_that_exist():
    paths = [*(file.relative_to(ROOT) for file in FILES), *map(Path, ELSEWHERE)]
    known = {name for path in paths for part in (path, *path.parents) for name in endings(part)}
    missing = [
        f"{file.relative_to(ROOT)}: {name}"
        for file in FILES
        if file.suffix in COMMENT and file.name != "CHANGELOG.md"
        for comment in re.findall(COMMENT[file.suffix], file.read_text(errors="replace"))
        for name in MENTION.findall(comment)
        if name.rstrip("./") not in known
    ]
    assert not missing, "\n".join(missing)
