help("app 1.0")
whatis("app 1.0")

setenv("APP_HOME", "[WORLD]/p")
setenv("APP_ODD", "$a [b] \"c\" \\d")
prepend_path("CMAKE_PREFIX_PATH", "[WORLD]/p")
prepend_path("MANPATH", "[WORLD]/p/share/man")
prepend_path("PATH", "[WORLD]/p/bin")
