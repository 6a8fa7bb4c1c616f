# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# What minicluster's outer process and the cluster's init share: paths and options.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=${here%/*/*}

# A tmpfs that exists only inside the cluster, so even SIGKILL leaves no files.
top=/var/spool/minicluster

say() {
    echo "minicluster: $*" >&2
}

die() {
    say "$@"
    exit 125
}

usage() {
    cat <<'END'
usage: minicluster [OPTION...] [COMMAND...]
       minicluster exec [--user USER] HOST COMMAND...
       minicluster link SWITCH INTERFACE [ADDRESS/PREFIX...]

Starts a private Slurm cluster, runs COMMAND (or a shell) on its login host, and removes it.

  -N, --nodes N|NAME,...  the number of nodes, or their names (3: n1,n2,n3)
  --cpus N                CPUs on each node (8)
  --gpus N[,N...]         fake GPUs on every node, or on each (0)
  --plugin FILE|none      the SPANK plugin (the one in the build folder)
  --plugstack 'WORDS'     optional or required, then the site's arguments (optional)
  --conf LINE             add to slurm.conf, or replace that key's line; may be repeated
  --no-pmix               a Slurm without its PMIx plugin
  --hook SCRIPT           bash code to run on each host before the daemons start
  --dir DIR               keep the logs there, and accept `exec` with MINICLUSTER_DIR=DIR
  -h, --help, --version

`exec` runs a command on a host (login, n1, ...) of a running cluster, as root, user1 or user2.
`link`, run on a host, gives it another interface.
END
}

version() {
    sed -n 's/^#define COLL_VERSION_\(MAJOR\|MINOR\|PATCH\) //p' "$checkout/libcoll/include/coll.h" |
        paste -sd.
}

parse_nodes() {
    if [[ $1 =~ ^[0-9]{1,3}$ ]]; then
        mapfile -t nodes < <(seq -f 'n%g' "$1")
    elif [[ ,$1 =~ ^(,[A-Za-z][A-Za-z0-9.-]*)+$ ]]; then
        IFS=, read -ra nodes <<<"$1"
    else
        die "--nodes takes a number or host names with commas between, not '$1'"
    fi
    ((${#nodes[@]} >= 1 && ${#nodes[@]} <= 64)) || die "--nodes: a cluster has 1 to 64 nodes"
    [[ -z $(printf '%s\n' login "${nodes[@]}" | sort | uniq -d) ]] ||
        die "--nodes: the names must differ from each other and from 'login'"
}

parse_gpus() {
    [[ ,$1 =~ ^(,([0-9]|1[0-6]))+$ ]] || die "--gpus takes numbers from 0 to 16, not '$1'"
    IFS=, read -ra gpus <<<"$1"
    ((${#gpus[@]} == 1 || ${#gpus[@]} == ${#nodes[@]})) ||
        die "--gpus takes one number, or one for each of the ${#nodes[@]} nodes"
}

parse_options() {
    local parsed node_list=3 gpu_list=0
    parsed=$(getopt -n minicluster -o +N:h \
        -l nodes:,cpus:,gpus:,plugin:,plugstack:,conf:,no-pmix,hook:,dir:,help,version -- "$@") ||
        die "see minicluster --help"
    eval "set -- $parsed"
    cpus=8 plugin='' plugstack=optional conf=() pmix=yes hooks=() dir=''
    while :; do
        case $1 in
        -N | --nodes) node_list=$2 && shift ;;
        --cpus) cpus=$2 && shift ;;
        --gpus) gpu_list=$2 && shift ;;
        --plugin) plugin=$2 && shift ;;
        --plugstack) plugstack=$2 && shift ;;
        --conf) conf+=("$2") && shift ;;
        --no-pmix) pmix=no ;;
        --hook) hooks+=("$2") && shift ;;
        --dir) dir=$2 && shift ;;
        -h | --help) usage && exit ;;
        --version) echo "minicluster $(version)" && exit ;;
        --) break ;;
        esac
        shift
    done
    command=("${@:2}")
    parse_nodes "$node_list"
    parse_gpus "$gpu_list"
    [[ $cpus =~ ^[1-9][0-9]{0,2}$ ]] || die "--cpus takes a number from 1 to 999, not '$cpus'"
    [[ $plugstack =~ ^(optional|required)( |$) ]] ||
        die "--plugstack starts with 'optional' or 'required', not '$plugstack'"
    [[ -z $plugin || $plugin == none || -f $plugin ]] || die "--plugin: no such file: $plugin"
}
