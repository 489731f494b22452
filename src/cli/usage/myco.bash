# bash completion for myco, from: myco completions bash

# Offers what compgen finds with these arguments.
_myco_offer() {
    local found
    # The bash of macOS has no compopt.
    [[ $1 == -W ]] || compopt -o filenames 2>/dev/null
    while IFS= read -r found; do
        COMPREPLY+=("$found")
    done < <(compgen "$@" -- "$current")
}

_myco() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} place=myco words='' index
    COMPREPLY=()
    # bash makes three words of --color=auto.
    [[ $current == = ]] && current=''
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}
    case $previous in
@VALUES@
    esac

    for ((index = 1; index < COMP_CWORD; index++)); do
        case ${COMP_WORDS[index]} in
            @TAKE_VALUES@)
                ((index++))
                [[ ${COMP_WORDS[index]} == = ]] && ((index++))
                ;;
            -*) ;;
            *) place="$place ${COMP_WORDS[index]}" ;;
        esac
    done
    case $place in
@WORDS@
    esac

    if [[ $current == -* ]]; then
        _myco_offer -W "$words @OPTIONS@"
    elif [[ -n $words ]]; then
        _myco_offer -W "$words"
    else
        _myco_offer -f
    fi
}

complete -F _myco myco
