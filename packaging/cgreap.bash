# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash

_cgreap() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} word
    local words='status sweep release why check gres doctor'
    local common='--json --option --config --help'
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case $word in
            status | doctor) words="$common --parsable2 --noheader" ;;
            gres) words="$common --fix --parsable2 --noheader" ;;
            sweep) words="$common --dry-run --jobs --stranded --follow --parsable2 --noheader" ;;
            release) words="$common --dry-run --uninstall" ;;
            check) words="$common --only --ignore" ;;
            why) words=$common ;;
        esac
    done
    case $previous in
        --config)
            mapfile -t COMPREPLY < <(compgen -f -- "$current")
            return
            ;;
        -o | --option)
            compopt -o nospace 2>/dev/null
            words='Timeout= ReclaimWait= Kill= Reclaim= Hold= KeepWarm= ShareGrace= CleanDirs= CleanIPC=
                KillStrays= SpareUsers= DryRun= Drain= Resume= OutcomeProgram= MetricsFile= Syslog= Debug=
                StateDir= ControllerTimeout= CgroupIdWarning= DeviceDaemons= CgroupRoot= SpoolDir= NodeName=
                LogFile= SlurmBinDir= SlurmConf='
            ;;
        --only | --ignore) words='stuck escape device_holder leak unrecorded leftovers cgroup_ids incomplete' ;;
        -j | --jobs | =) words= ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _cgreap cgreap
