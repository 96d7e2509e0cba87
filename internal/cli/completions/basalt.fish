# Completes basalt in fish, with files' names where it has nothing else to offer.
function __basalt_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    $words[1] __complete $words[2..] "$word" 2>/dev/null | string match -r '.+'
    or __fish_complete_path "$word"
end
complete -c basalt -f -a '(__basalt_complete)'
