# Completion of usher for fish. usher itself says what may come next.

function __usher_ask
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null
end

complete -c usher -f -a '(__usher_ask | tail -n +2)'
complete -c usher -F -n 'contains -- (__usher_ask)[1] files folders'
