# fish completion for myco, from: myco completions fish

# Whether the words before the cursor, less options and their values, are these.
function __myco_after
    set -l place myco
    set -l is_value false
    for word in (commandline -opc)[2..-1]
        if $is_value
            set is_value false
        else if contains -- $word @TAKE_VALUES@
            set is_value true
        else if not string match -q -- '-*' $word
            set -a place $word
        end
    end
    test "$place" = "$argv"
end

@RULES@
