#%Module1.0
proc ModulesHelp {} {
    puts stderr "app 1.0"
}
module-whatis "app 1.0"
conflict rocm

setenv APP_HOME "[WORLD]/p"
setenv APP_ODD "\$a \[b\] \"c\" \\d"
prepend-path CMAKE_PREFIX_PATH "[WORLD]/p"
prepend-path MANPATH "[WORLD]/p/share/man"
prepend-path PATH "[WORLD]/p/bin"
