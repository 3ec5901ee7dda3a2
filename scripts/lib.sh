# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Shared by the scripts in this folder.

SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CGREAP_CACHE=${CGREAP_CACHE:-/var/cache/cgreap-dev}

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

# Guest roots are made with mmdebstrap and entered with chroot, and both need root.
become_root() {
    ((EUID == 0)) || exec sudo --preserve-env=CGREAP_CACHE,CGREAP_KVM,CI "$0" "$@"
}

# One at a time, since the scripts may run side by side.
apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    flock "$SOURCE_DIR/scripts" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
    local package missing=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Only unpacked: on Debian 12 it comes with a Prometheus server, which installing would start.
provide_promtool() {
    PATH=$PATH:$CGREAP_CACHE/promtool/usr/bin
    command -v promtool >/dev/null && return
    mkdir -p "$CGREAP_CACHE/promtool"
    (
        cd "$CGREAP_CACHE/promtool" || exit
        apt_get update
        apt_get download promtool 2>/dev/null || apt_get download prometheus
        dpkg-deb -x ./*.deb .
    )
}

# shellcheck disable=SC2034 # For the scripts that source this one.
BUILD_PACKAGES=(g++ cmake ninja-build pkg-config libslurm-dev libcgroup-dev libfmt-dev nlohmann-json3-dev catch2)

install_guest_tools() {
    install_packages mmdebstrap debian-archive-keyring qemu-system-x86 e2fsprogs openssh-client python3-pytest{,-xdist}
}

# Runs a command in a suite's root, with the checkout at /src and its build/SUITE at /build.
in_root() {
    local suite=$1
    shift
    mkdir -p "$SOURCE_DIR/build/$suite"
    # shellcheck disable=SC2016 # The inner shell expands these.
    unshare --mount sh -ec '
        root=$1/root
        mount --bind -o ro "$2" "$root/src"
        mount --bind "$2/build/${1##*/}" "$root/build"
        mount --rbind /dev "$root/dev"
        mount --rbind /proc "$root/proc"
        shift 2
        exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8 chroot "$root" "$@"
    ' sh "$CGREAP_CACHE/$suite" "$SOURCE_DIR" "$@"
}

# Builds for this machine, in build/NAME. Further arguments go to CMake.
build_here() {
    local folder=$SOURCE_DIR/build/$1
    shift
    mkdir -p "$folder"
    say "building in ${folder#"$SOURCE_DIR/"}"
    (
        flock 9
        cmake -S "$SOURCE_DIR" -B "$folder" -G Ninja -DCGREAP_WERROR=ON "$@" >/dev/null
        ninja -C "$folder" -j "$(nproc)" >"$folder/ninja.log" || { cat "$folder/ninja.log" && exit 1; }
    ) 9>"$folder/lock"
}

# The Debian suite that has a configuration's Slurm.
suite_of() {
    case $1 in
        20.11-*) echo bullseye ;;
        22.05-*) echo bookworm ;;
        24.11-arm64) echo trixie-arm64 ;;
        24.11-*) echo trixie ;;
        26.05-*) echo forky ;;
    esac
}
