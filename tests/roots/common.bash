# shellcheck shell=bash
# For the scripts that contrib/deps/debian-root runs. They install packages and change /etc.
set -euo pipefail
[[ $0 == /src/tests/roots/* && $(</proc/1/comm) == debian-root ]] ||
    { echo "$0 runs only in a disposable root; see tests/roots/module.mk" >&2 && exit 2; }

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

apt_install() {
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# The working tree, with its times, so that a kept root rebuilds only what changed.
copy_checkout() {
    mkdir -p ~/slurm-ddp
    cd ~/slurm-ddp
    find . -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    tar -cC /src --exclude='./build*' . | tar -x --no-same-owner
}

# expect_accuracy LOG: the trainer's last line shows at least 0.84.
expect_accuracy() {
    grep -Eq '^done .* accuracy=0\.(8[4-9]|9)' "$1" || fail "no accuracy of 0.84 or more in $1"
}
