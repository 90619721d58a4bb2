# Debian chroots for tests/matrix, tests/install and tests/chaos/run. Source it from the top of the tree.
# shellcheck shell=bash

# shellcheck disable=SC2034 # for those who source this
declare -A suites=([20.11]=bullseye [22.05]=bookworm [24.11]=trixie [26.05]=sid)
roots=${SLEDGER_ROOTS:-/var/tmp/sledger-roots}
((EUID == 0)) || { echo "$0: chroots need root" >&2; exit 2; }
contrib/install-dependencies debootstrap
mkdir -p "$roots"

# The mirror that this machine's apt uses; with none, debootstrap takes its own default.
find_mirror() {
	# shellcheck disable=SC2016 # the format is apt's, not the shell's
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

make_root() {
	local suite=$1 root=$2 mirror
	[[ -e $root/.complete ]] && return
	mirror=$(find_mirror)
	mkdir -p "$root"
	debootstrap --variant=minbase "$suite" "$root" ${mirror:+"$mirror"}
	touch "$root/.complete"
}

# The mounts live in a namespace of their own and vanish with it.
run_in_root() {
	local root=$1
	shift
	mkdir -p "$root/sledger" "$root/build"
	printf '127.0.0.1 localhost %s %s\n' "$(uname -n)" "$(uname -n | cut -d. -f1)" >"$root/etc/hosts"
	# The mirror is this machine's, and so are the settings that go with it.
	apt-config dump Acquire::http Acquire::Check-Valid-Until Acquire::Check-Date >"$root/etc/apt/apt.conf.d/90mirror"
	# shellcheck disable=SC2016 # the inner shell expands these
	unshare --mount bash -ec '
		mount --bind "$0" "$0"
		mount -t proc proc "$0/proc"
		mount --rbind /dev "$0/dev"
		mount --rbind /sys "$0/sys"
		mount --bind -o ro . "$0/sledger"
		exec chroot "$0" env TMPDIR=/tmp "$@"' "$root" "$@"
}
