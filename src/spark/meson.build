spark_sources = files()
