if mode() == "load" then
  local found = {}
  for folder in (os.getenv("LD_LIBRARY_PATH") or ""):gmatch("[^:]+") do
    local hidden = {}
    for _, library in ipairs(libraries) do
      local name = library:match("[^/]+$")
      local own, other = lfs.attributes(library), lfs.attributes(folder .. "/" .. name)
      if own and other and not found[name] then
        found[name] = true
        if own.dev ~= other.dev or own.ino ~= other.ino then hidden[#hidden + 1] = name end
      end
    end
    if #hidden > 0 then
      LmodMessage("warning: " .. folder .. ", on LD_LIBRARY_PATH, hides libraries that " .. myModuleFullName()
        .. " should load: " .. table.concat(hidden, ", "))
    end
  end
end
