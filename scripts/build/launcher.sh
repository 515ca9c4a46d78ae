#!/bin/sh
# Touba {{VERSION}} for {{TARGET}}: this launcher, then a tar.gz of Deno and the program.
# It unpacks once into a private cache. After that it starts no process but Deno itself.
# Its variables begin with touba_, so that none of the user's is changed on the way through.

touba_build={{BUILD}}

# Inside touba exec, the touba on PATH only connects to the one outside, and needs nothing unpacked.
case "${1-} ${2-}:${PATH-}" in "mcp serve:"*/touba-exec-*.held/token-*)
  touba_inside=${PATH%%.held/token-*}
  exec "${touba_inside##*:}.held/bin/touba" "$@" ;;
esac

# Every file is counted, because cleaners of temporary folders remove those that were not read lately.
is_whole() {
  set -- {{FILE_PATTERNS}}
  [ $# = {{FILE_COUNT}} ] || return
  # A pattern that matches nothing counts as one file. The bundle's has too many for that to go unseen.
  for touba_file; do case $touba_file in */bundle/*) ;; *) [ -f "$touba_file" ] || return ;; esac; done
}

is_own() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }

is_ready() { is_own "$1" && is_whole "$1/$touba_build"; }

# Succeeds at the first cache for which the function $1 does, and leaves that cache in touba_cache.
find_cache() {
  case ${XDG_CACHE_HOME-} in /*) touba_cache=$XDG_CACHE_HOME/touba && "$1" "$touba_cache" && return ;; esac
  case ${HOME-} in /*) touba_cache=$HOME/.cache/touba && "$1" "$touba_cache" && return ;; esac
  [ -n "${touba_uid-}" ] || find_uid
  case ${TMPDIR-} in /*) touba_cache=${TMPDIR%/}/touba-$touba_uid && "$1" "$touba_cache" && return ;; esac
  touba_cache=/tmp/touba-$touba_uid && "$1" "$touba_cache" && return
  touba_cache=/var/tmp/touba-$touba_uid && "$1" "$touba_cache"
}

find_uid() {
  if [ -r /proc/self/status ]; then
    while IFS=' 	' read -r touba_key _ touba_uid _; do [ "$touba_key" = Uid: ] && return; done </proc/self/status
  fi
  touba_uid=$(PATH=$PATH:/usr/bin:/bin id -u)
}

fail() {
  printf 'error[ExecutableCannotStart]: %s\n  help: %s\n' "$1" "$2" >&2
  exit 1
}

# Notes why this cache will not do.
pass_over() {
  case $touba_causes in *"    $touba_cache: "*) ;; *) touba_causes="$touba_causes
    $touba_cache: $1" ;; esac
  return 1
}

is_usable() {
  # A HOME that is missing or is another user's, as under sudo, is left alone.
  case $1 in "${HOME-}/.cache/touba") [ -O "${HOME-}" ] || pass_over "HOME is not a folder of this user's" || return ;; esac
  mkdir -p "$1" 2>/dev/null || pass_over "it cannot be made" || return
  is_own "$1" || pass_over "it is a link, or belongs to another user" || return
  case $(ls -ld "$1") in d???--[-S]---*) ;; *) pass_over "it is open to other users" || return ;; esac
  case $(ls -ldL "${1%/*}/.") in d???????w[-x]*) pass_over "other users could replace it" || return ;; esac
  touba_draft=$(mktemp -d "$1/draft.XXXXXX" 2>/dev/null) || pass_over "it cannot be written" || return
  { echo '#!/bin/sh' >"$touba_draft/probe" && chmod +x "$touba_draft/probe"; } 2>/dev/null ||
    pass_over "its disk is full" || return
  "$touba_draft/probe" 2>/dev/null || pass_over "its file system is mounted noexec"
}

# Only a courtesy, so that many first starts do not all fill the disk. A start that was killed holds no one for long.
wait_for_turn() {
  touba_waits=0
  until mkdir "$1/$touba_build.turn" 2>/dev/null || is_ready "$1" || [ $((touba_waits += 1)) -gt 100 ]; do
    sleep 0.1 2>/dev/null || sleep 1
  done
  touba_turn=$1/$touba_build.turn
}

check_deno() {
  touba_said=$("$1" --version 2>&1 </dev/null) && return
  touba_help="use an image with glibc, such as debian:stable-slim, or a build for this machine"
  if [ "$(uname -sm)" != "{{UNAME}}" ]; then
    fail "this build is for {{UNAME}}, and this machine is $(uname -sm)" "use the build for this machine"
  fi
  for touba_file in /lib/ld-musl-*; do
    [ -e "$touba_file" ] && fail "this system's C library is musl, as on Alpine, and Deno needs glibc" "$touba_help"
  done
  fail "Deno does not start here, and needs glibc and libgcc_s: $touba_said" "$touba_help"
}

unpack() {
  touba_new=$touba_draft/$touba_build
  mkdir "$touba_new"
  if ! tail -c +{{PAYLOAD_START}} "$0" | gzip -dc 2>/dev/null | tar -xmof - -C "$touba_new" 2>/dev/null ||
    ! is_whole "$touba_new"; then
    tail -c +{{PAYLOAD_START}} "$0" | gzip -t 2>/dev/null ||
      fail "$0 is damaged or cut short" "download it again, and compare its checksum"
    pass_over "it has no room for {{MEGABYTES}} MB" || return
  fi
  check_deno "$touba_new/deno"
  if [ -e "$1/$touba_build" ] && ! is_ready "$1"; then mv "$1/$touba_build" "$touba_draft/broken" 2>/dev/null; fi
  # One rename publishes the whole folder. It fails, harmlessly, when another start got there first.
  mv "$touba_new" "$1/" 2>/dev/null
  is_ready "$1" || pass_over "it cannot be written"
}

tidy() {
  [ -z "$touba_draft" ] || rm -rf "$touba_draft"
  [ -z "$touba_turn" ] || rmdir "$touba_turn" 2>/dev/null
  touba_draft='' touba_turn=''
}

install_in() {
  is_usable "$1" && wait_for_turn "$1" && { is_ready "$1" || unpack "$1"; }
  touba_status=$?
  tidy
  return $touba_status
}

# In a subshell, so that Touba keeps the user's umask, PATH and signals.
install() (
  umask 077
  PATH=$PATH:/usr/bin:/bin
  touba_causes='' touba_draft='' touba_turn=''
  trap tidy EXIT
  trap 'exit 1' HUP INT TERM
  for touba_tool in tail gzip tar mktemp; do
    command -v $touba_tool >/dev/null || fail "unpacking needs $touba_tool, which is not on PATH" "install $touba_tool"
  done
  if [ "$(uname -s)" = Linux ] && [ ! -e /proc/self ]; then fail "/proc is not mounted, and Deno needs it" "mount /proc"; fi
  find_cache install_in || fail "there is no folder to unpack Touba into:$touba_causes" \
    "set XDG_CACHE_HOME to a folder where this user may write and run programs"
)

unset touba_uid {{DROPPED_VARIABLES}}
find_cache is_ready || { install && find_cache is_ready; } || exit 1
touba_root=$touba_cache/$touba_build

case $0 in /*) touba_self=$0 ;; *) touba_self=$PWD/$0 ;; esac
if [ -x "$touba_self" ]; then {{LAUNCHER_VARIABLE}}=$touba_self; else {{LAUNCHER_VARIABLE}}="/bin/sh
$touba_self"; fi

{{SAVE_VARIABLES}}
export {{LAUNCHER_VARIABLE}} {{START_VARIABLES}} DENO_DIR="$touba_root/.deno"
exec "$touba_root/deno" run {{DENO_FLAGS}} \
  --import-map="$touba_root/{{IMPORT_MAP}}" "$touba_root/{{ENTRY}}" "$@"
exit 1
