# shellcheck shell=bash
# Sourced by demo.sh, test.sh and .ci/run: finds or installs Java, and makes and activates .venv.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

stop() {
  printf '%s\n' "$@" >&2
  exit 2
}

# Runs a shell command as root where that needs no password, and else prints it.
install_or_advise() {
  local what=$1 command=$2
  if ((EUID == 0)); then
    echo "Installing $what ..." >&2 && DEBIAN_FRONTEND=noninteractive sh -c "$command" >&2
  elif sudo -n true 2>/dev/null; then
    echo "Installing $what ..." >&2 && sudo -n sh -c "$command" >&2
  else
    stop "This needs $what. Install it, and run this again:" "  sudo sh -c '$command'"
  fi
}

has_java() {
  local version
  version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1) || return
  [[ $version =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= 17))
}

# An installed Java is not always the one on PATH: Homebrew's never is.
find_java() {
  local home
  has_java && return
  for home in /usr/lib/jvm/*{17,21}* {/opt/homebrew,/usr/local}/opt/openjdk@{17,21}; do
    JAVA_HOME=$home has_java && export JAVA_HOME=$home && return
  done
  unset JAVA_HOME
  has_java
}

ensure_java() {
  find_java && return
  if command -v apt-get >/dev/null; then
    local get="apt-get install -y -qq"
    install_or_advise Java "apt-get update -qq; $get openjdk-17-jre-headless || $get openjdk-21-jre-headless"
  elif command -v dnf >/dev/null; then
    install_or_advise Java "dnf install -y java-17-openjdk-headless || dnf install -y java-21-openjdk-headless"
  elif command -v brew >/dev/null; then
    brew install openjdk@17 >&2
  fi
  find_java || stop "Spark needs Java 17 or 21. Install one, point JAVA_HOME at it, and run this again."
}

make_venv() {
  local python version
  for python in python3 python3.{14,13,12,11} python; do
    version=$("$python" -c 'import sys; assert sys.version_info >= (3, 11); print(sys.version_info[1])' \
      2>/dev/null) || continue
    # Debian and Ubuntu ship Python without it.
    if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
      install_or_advise "Python's venv" "apt-get update -qq; apt-get install -y -qq python3.$version-venv"
    fi
    "$python" -m venv "$1"
    return
  done
  stop "This needs Python 3.11 or newer on PATH, as python3 or python3.N."
}

# ensure_venv FOLDER EXTRAS [REQUIREMENT ...] installs again only when these or pyproject.toml change.
ensure_venv() {
  local folder=$1 extras=$2 stamp
  shift 2
  stamp=$folder/.installed-$({ echo "$root $extras $*" && cat "$root/pyproject.toml"; } | cksum | cut -d' ' -f1)
  [[ -f $stamp ]] && return
  [[ -x $folder/bin/pip ]] || make_venv "$folder"
  echo "Installing idisc-spark and Spark in $folder; the first time takes a few minutes ..." >&2
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -e "$root${extras:+[$extras]}" "$@" >&2
  touch "$stamp"
}

# set_up EXTRAS
set_up() {
  ensure_java
  ensure_venv "$root/.venv" "$1"
  # Another Spark on this machine would not match the pyspark in .venv.
  unset SPARK_HOME PYSPARK_PYTHON PYSPARK_DRIVER_PYTHON
  export PATH=$root/.venv/bin:$PATH
}
