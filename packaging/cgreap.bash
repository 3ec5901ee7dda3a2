# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash

_cgreap() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} word
    local words='status sweep clean release why check gres report doctor'
    local common='--json --option --config --help' files=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case $word in
            status) words="$common --parsable2 --noheader" ;;
            doctor) words="$common --verbose --parsable2 --noheader" ;;
            gres) words="$common --fix --parsable2 --noheader" ;;
            sweep) words="$common --dry-run --jobs --stranded --follow --parsable2 --noheader" ;;
            release) words="$common --dry-run --uninstall" ;;
            check) words="$common --only --ignore" ;;
            clean) words="$common --user --older-than --dry-run --parsable2 --noheader" ;;
            why)
                words="$common --verbose --user"
                [[ $current != */* ]] || files=(-f)
                ;;
            report) words="$common --since --user" files=(-f) ;;
        esac
    done
    case $previous in
        --config)
            mapfile -t COMPREPLY < <(compgen -f -- "$current")
            return
            ;;
        -o | --option)
            files=()
            compopt -o nospace 2>/dev/null
            words='Timeout= ReclaimWait= Kill= Reclaim= Hold= KeepWarm= ShareGrace= CleanDirs= JobDirs= CleanIPC=
                KillStrays= SpareUsers= DryRun= Drain= Resume= JobOutput= OutcomeProgram= MetricsFile= Syslog=
                Debug= StateDir= ControllerTimeout= CgroupIdWarning= MemoryWarning= DeviceDaemons= CgroupRoot=
                SpoolDir= NodeName= LogFile= SlurmBinDir= SlurmConf='
            ;;
        --only | --ignore) words='stuck escape device_holder leak unrecorded leftovers full_filesystem cgroup_ids memory overdue_script spare_users incomplete' ;;
        --since | --older-than) words='1d 7d 30d' files=() ;;
        -u | --user) words='' files=(-u) ;;
        -j | --jobs | =) words= ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${files[@]}" -W "$words" -- "$current")
}

complete -F _cgreap cgreap
