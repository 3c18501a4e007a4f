help("app 1.0")
whatis("app 1.0")
append_path("ROCBUILD_MODULES", myModuleFullName())

pushenv("APP_HOME", "[WORLD]/p")
pushenv("APP_ODD", "$a [b] \"c\" \\d")

prepend_path("CMAKE_PREFIX_PATH", "[WORLD]/p")
if not os.getenv("MANPATH") or os.getenv("ROCBUILD_DEFAULT_MANPATH") then
  append_path("MANPATH", "")
  pushenv("ROCBUILD_DEFAULT_MANPATH", "1")
end
prepend_path("MANPATH", "[WORLD]/p/share/man")
prepend_path("PATH", "[WORLD]/p/bin")
