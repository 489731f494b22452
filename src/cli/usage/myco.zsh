#compdef myco
# zsh completion for myco, from: myco completions zsh

_myco() {
    local curcontext=$curcontext state state_descr line
    local -A opt_args
    local -a next
    _arguments -C \
@OPTIONS@
        '*: :->word'
    [[ $state == word ]] || return

    local -a before=(myco ${${line[1,-2]}:#-*})
    case "$before" in
@WORDS@
    esac
    if (( $#next )); then
        _describe word next
    else
        _files
    fi
}

# As a file on fpath this is the body of the function. Sourced, it must register itself.
if [[ $funcstack[1] == _myco ]]; then
    _myco "$@"
else
    compdef _myco myco
fi
