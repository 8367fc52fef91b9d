#!/usr/bin/env bash
# Run a job with spark-submit, and ship this package with it, and in cluster mode a local config too.
set -euo pipefail
root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

usage() {
  cat <<'USAGE'
usage: scripts/submit.sh [--dry-run] [--env ARCHIVE] [SPARK OPTIONS] JOB CONFIG [JOB OPTIONS]

  JOB            fit, score, evaluate or compare, with the options of that idisc command;
                 or a .py file of your own, with its arguments
  --env ARCHIVE  a packed environment (conda-pack, venv-pack) for nodes that lack the libraries
  --dry-run      print the spark-submit command, and run nothing
  SPARK OPTIONS  any of spark-submit's, such as --master, --deploy-mode, --conf, --properties-file

  scripts/submit.sh --master yarn score term.toml --model hdfs:///idisc/model --table risk.scores
USAGE
}

fail() {
  echo "submit.sh: $1" >&2
  exit 2
}

# spark-submit keeps only the last of a repeated list option, so the user's are joined to ours.
py_files="" files="" archives="" deploy_mode="" master="" waits="" properties="" environment="" dry_run=""
options=()
while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --dry-run) dry_run=yes && shift && continue ;;
    -v | --verbose | --supervise | --load-spark-defaults) options+=("$1") && shift && continue ;;
    --*=*) name=${1%%=*} value=${1#*=} && shift ;;
    *)
      (($# > 1)) || fail "$1 needs a value."
      name=$1 value=$2 && shift 2
      ;;
  esac
  setting=$name own=$value
  case $name in --conf | -c) setting=${value%%=*} own=${value#*=} ;; esac
  case $setting in
    --env) environment=$own && continue ;;
    --py-files | spark.submit.pyFiles) py_files+=,$own && continue ;;
    --files | spark.files) files+=,$own && continue ;;
    --archives | spark.archives) archives+=,$own && continue ;;
    --deploy-mode | spark.submit.deployMode) deploy_mode=$own ;;
    --master | spark.master) master=$own ;;
    spark.kubernetes.submission.waitAppCompletion) waits=$own ;;
    --properties-file) properties=$own ;;
  esac
  options+=("$name" "$value")
done
(($#)) || { usage >&2 && exit 2; }

if [[ -z ${SPARK_HOME:-} ]] && ! command -v spark-submit >/dev/null; then
  PATH=$root/.venv/bin:$PATH
fi
submit=${SPARK_HOME:+$SPARK_HOME/bin/}spark-submit
python=${PYSPARK_DRIVER_PYTHON:-${PYSPARK_PYTHON:-python3}}
[[ $dry_run ]] || command -v "$submit" >/dev/null ||
  fail "there is no $submit. Set SPARK_HOME, or run scripts/demo.sh once to install Spark in .venv."

# An option hides the same property in a file, so the file's value is carried over.
properties=${properties:-${SPARK_CONF_DIR:-${SPARK_HOME:-}/conf}/spark-defaults.conf}
property() {
  [[ ! -f $properties ]] || sed -n "s/^[[:space:]]*$1[[:space:]=:]\{1,\}//p" "$properties" | tail -1
}
deploy_mode=${deploy_mode:-$(property spark.submit.deployMode)}
master=${master:-$(property spark.master)}
waits=${waits:-$(property spark.kubernetes.submission.waitAppCompletion)}
py_files=${py_files:-,$(property spark.submit.pyFiles)}

job=$1 && shift
arguments=("$@")
if [[ $job != *.py ]]; then
  [[ -f $root/jobs/$job.py ]] || fail "there is no job \"$job\"; give fit, score, evaluate, compare or a .py file."
  job=$root/jobs/$job.py
fi
if [[ $deploy_mode == cluster && $job -ef $root/jobs/${job##*/} ]]; then
  if [[ ${1:-} != *:/* ]]; then
    [[ -f ${1:-} ]] || fail "the config must come straight after the job, and be a URI or a file on this machine."
    files=${files:-,$(property spark.files)}
    files=${files%,},$1
    arguments[0]=${1##*/}
  fi
  previous="" places="--(model|out|list|report)"
  for argument in "$@"; do
    if [[ ($previous =~ ^$places$ || $argument =~ ^$places=) && $argument != *:/* ]]; then
      fail "in cluster mode $argument would be on the driver's own disk, which is thrown away.
Give a URI, such as hdfs:///... or s3a://..., or file:///... for a disk that every node mounts."
    fi
    previous=$argument
  done
fi

# Ours come first, so that the user's own --conf wins.
defaults=()
if [[ $environment ]]; then
  archives=${archives:-,$(property spark.archives)}
  archives=${archives%,},$environment#environment
  defaults+=(--conf spark.pyspark.python=./environment/bin/python)
  [[ $deploy_mode == cluster ]] || defaults+=(--conf "spark.pyspark.driver.python=$python")
fi
[[ -z $files ]] || defaults+=(--files "${files#,}")
[[ -z $archives ]] || defaults+=(--archives "${archives#,}")

scratch=$(mktemp -d)
package=$scratch/idisc_spark.zip
"$python" - "$root" "$package" <<'PYTHON'
import pathlib, sys, zipfile

root = pathlib.Path(sys.argv[1])
with zipfile.ZipFile(sys.argv[2], "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
    for path in sorted((root / "idisc_spark").rglob("*")):
        if "__pycache__" not in path.parts:
            archive.write(path, path.relative_to(root))
PYTHON

# The + forms are for bash 3, where `set -u` takes an empty array for an unset one.
command=("$submit" --py-files "$package${py_files%,}" ${defaults[@]+"${defaults[@]}"}
  ${options[@]+"${options[@]}"} "$job" ${arguments[@]+"${arguments[@]}"})
if [[ $dry_run ]]; then
  # The zip is left in place, so that the printed command can be run.
  shopt -s nocasematch
  secret='(password|pwd|secret|token|access\.key)[^=]*=[^$]|://[^/:]*:[^$].*@|:thin:[^/]*/[^$].*@'
  for word in "${command[@]}"; do
    [[ ! $word =~ $secret ]] || word=${word%%[=:]*}=HIDDEN
    printf '%q ' "$word"
  done
  echo
  exit
fi

trap 'rm -rf "$scratch"' EXIT
# spark-submit exits with 0 when a driver on Kubernetes fails (SPARK-26365). Only its log tells.
pod_log=""
if [[ ${master:-${MASTER:-}} == k8s://* && $deploy_mode == cluster && $waits != [Ff]alse ]]; then
  pod_log=$scratch/submit.log
  # The site's own logging may leave the pod's phases out. This reaches spark-submit, and not the driver.
  cat >"$scratch/log4j2.properties" <<LOGGING
appender.screen.type = Console
appender.screen.name = screen
appender.screen.target = SYSTEM_ERR
rootLogger.level = info
rootLogger.appenderRef.screen.ref = screen
LOGGING
  export SPARK_SUBMIT_OPTS="${SPARK_SUBMIT_OPTS:-} -Dlog4j2.configurationFile=$scratch/log4j2.properties"
  mkfifo "$scratch/output"
  tee "$pod_log" <"$scratch/output" >&2 &
  copying=$!
  "${command[@]}" >"$scratch/output" 2>&1 &
else
  "${command[@]}" &
fi
# A scheduler signals this script, and means the job.
trap 'kill $! 2>/dev/null; wait $!' INT TERM
wait $!

if [[ $pod_log ]]; then
  wait $copying
  phase=$(sed -n 's/.*phase: \([A-Za-z]*\).*/\1/p' "$pod_log" | tail -1)
  [[ $phase == Succeeded ]] || {
    echo "submit.sh: the driver did not succeed; its pod's last phase was ${phase:-unknown}. See kubectl logs." >&2
    exit 1
  }
fi
