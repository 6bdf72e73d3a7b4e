" A compiler plugin. Copy it to ~/.vim/compiler/, then run `:compiler ptxlint` and `:make`.
let current_compiler = "ptxlint"

CompilerSet makeprg=ptxlint\ --format\ short\ %:S
CompilerSet errorformat=%f:%l:%c:\ %trror:\ %m,%f:%l:%c:\ %tarning:\ %m,%f:%l:%c:\ %tote:\ %m
