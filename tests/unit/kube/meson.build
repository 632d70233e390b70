sources = files()
needs = [api_dep]
