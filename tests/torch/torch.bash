# shellcheck shell=bash
# TORCH_PYTHON names another Python than Debian's.

python=${TORCH_PYTHON:-/usr/bin/python3}

# scenarios FILE: runs one of this folder's files of scenarios.
scenarios() {
    PYTHONPATH=$ROOT/contrib/torch PYTHONDONTWRITEBYTECODE=1 "$python" "$ROOT/tests/torch/$1.py"
}

# needs_torch MAJOR.MINOR
needs_torch() {
    local installed
    installed=$("$python" -c 'from importlib.metadata import version; print(version("torch"))')
    printf '%s\n' "$1" "$installed" | sort -CV || skip "it needs PyTorch $1, not $installed"
}
