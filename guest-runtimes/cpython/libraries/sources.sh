# shellcheck shell=bash disable=SC2154
# Fetches and unpacks what sources.txt lists. apt, pip and cargo know where their registries are.

# Unpacks a source into $work/src/NAME, applies patches/NAME/*.patch and enters it. Further arguments go to tar.
# A folder that was made from the same archive and patches is kept, so that an interrupted build goes on.
unpack() {
    local name=$1 archive patch state patches=("$here/patches/$1"/*.patch)
    shift
    archive=$(fetch "$name")
    state=$(cat "$archive" "${patches[@]}" | sha256sum)
    if [[ $(cat "$work/src/$name/.unpacked" 2>/dev/null) != "$state" ]]; then
        rm -rf "$work/src/$name"
        mkdir -p "$work/src/$name"
        tar -C "$work/src/$name" -xf "$archive" --strip-components=1 --no-same-owner "$@"
        for patch in "${patches[@]}"; do patch -d "$work/src/$name" -p1 --fuzz=0 <"$patch"; done
        echo "$state" >"$work/src/$name/.unpacked"
    fi
    cd "$work/src/$name" || return
}

# Prints the path of a source's archive, once its hash is right.
fetch() (
    read -r _ origin request hash file < <(grep "^$1 " "$here/sources.txt")
    cd "$work/downloads" || exit
    [[ -f $file ]] || download "$origin" "$request" "$file" >&2
    sha256sum --check --quiet <<<"$hash  $file" >&2 || exit
    echo "$PWD/$file"
)

download() {
    local origin=$1 request=$2 file=$3 links
    case $origin in
        debian) trixie_apt download "$request" ;;
        debian-src) trixie_apt source --download-only --tar-only "$request" ;;
        crate) cargo info "$request" && cp "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$file" . ;;
        pypi-src)
            # `pip download` would build the package, only to learn its metadata.
            links=$(python -m pip index versions -vv "$request" | grep -oE "https?://[^ ]*/$file")
            curl -fsSL -o "$file" "${links%%$'\n'*}"
            ;;
    esac
}

# apt for Debian 13, from this system's mirror, with its state in the work folder. It installs nothing.
trixie_apt() {
    local state=$work/apt mirror
    local options=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::Cache=$state/cache"
        -o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null -o Acquire::Languages=none)
    if [[ ! -f $state/updated ]]; then
        mkdir -p "$state/lists/partial" "$state/cache"
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        printf "%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s trixie main\n" \
            deb "$mirror" deb-src "$mirror" >"$state/sources.list"
        apt-get "${options[@]}" update
        touch "$state/updated"
    fi
    apt-get "${options[@]}" "$@"
}
