# shellcheck shell=bash disable=SC2034 # for the tests
# Drives look.c. A program under test plays scenes. For each, it writes its pid to $SCENES/NAME and
# then stays at the line marked @NAME, most often until $SCENES/NAME.go exists.

load "${BASH_SOURCE[0]%/*}/../lib/assert"
STACKS=$ROOT/tests/stacks
LOOK=("$BUILD/tests/look")

# start [--no-perf] PROGRAM...
start() {
    export SCENES PYTHONDONTWRITEBYTECODE=1
    SCENES=$(mktemp -d)
    mkfifo "$SCENES/commands" "$SCENES/answers"
    chmod 777 "$SCENES"
    "${LOOK[@]}" "$@" <"$SCENES/commands" >"$SCENES/answers" 2>"$SCENES/log" 3>&- &
    looker=$!
    exec {commands}>"$SCENES/commands" {answers}<"$SCENES/answers"
}

stop() {
    [[ ${looker:-} ]] || return 0
    exec {commands}>&- {answers}<&-
    wait "$looker"
    looker=
    cat "$SCENES/log"
    rm -rf "$SCENES"
}

teardown() {
    stop
}

ask() {
    local line
    output=
    echo "$*" >&"$commands"
    while IFS= read -r line <&"$answers" && [[ $line != . ]]; do
        output+=${output:+$'\n'}$line
    done
}

answers() {
    ask "${@:2}"
    # shellcheck disable=SC2053 # a pattern
    [[ ${output%%$'\n'*} == $1 ]]
}

# line_of SCENE: FILE:LINE of its mark in $SOURCE.
line_of() {
    echo "${SOURCE##*/}:$(grep -n -m1 "@$1\b" "$SOURCE" | cut -d: -f1)"
}

enter() {
    scene=$1
    wait_until 100 test -s "$SCENES/$scene"
    pid=$(<"$SCENES/$scene")
}

# sees PATTERN: a full look comes to match this, and then a quick one agrees with it.
sees() {
    wait_until "${PATIENCE:-30}" settled "$1" || fail "$output" || return
    [[ -z ${SHOW:-} ]] || echo "$scene: $quick"$'\n'"$output" >&3
}

settled() {
    answers "${1%% at *} at *" quick "$pid" || return
    quick=$output
    answers "$1" full "$pid" && [[ $(grep ^identity <<<"$quick") == "$(grep ^identity <<<"$output")" ]]
}

# scene NAME 'KIND in CALL at FUNCTION': and at the marked line.
scene() {
    enter "$1"
    sees "$2 ($(line_of "$1"))"
}

release() {
    touch "$SCENES/$scene.go"
}

# The tripwire of the last look holds while the wait lasts, and trips at its end.
trips_on_release() {
    assert_contains "exit: yes"
    ask arm
    assert_matches "^(${WAY:-perf|ptrace})$"
    sleep 0.25
    ask tripped
    assert_equal "$output" no
    release
    wait_until 30 answers yes tripped
    ask disarm
}

# A rank's scene and its tripwire.
waits() {
    scene "$1" "peers in $2"
    trips_on_release
}

passes() {
    scene "$@"
    release
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# From here on, `start` runs as nobody, who may not be able to enter the checkout.
become_nobody() {
    ((EUID == 0)) || return 0
    exec {look_file}<"$BUILD/tests/look"
    LOOK=(setpriv --reuid=65534 --regid=65534 --clear-groups "/proc/self/fd/$look_file")
}
