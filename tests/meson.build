gtest = [
  dependency('gtest_main', include_type: 'system'),
  dependency('gmock', include_type: 'system'),
]
rapidcheck = cpp.find_library('rapidcheck', dirs: library_dirs)

subdir('simulation')

# Each folder's meson.build sets `sources` and `needs`. Its program is build/tests/unit-<folder>.
unit_tests = []
foreach area : ['api', 'sizing', 'kube', 'status', 'ledger', 'hooks']
  subdir('unit' / area)
  if sources.length() == 0
    continue
  endif
  program = executable(
    'unit-' + area,
    sources,
    dependencies: [needs, gtest, rapidcheck],
    override_options: ['optimization=0'],
    build_by_default: false,
  )
  # Tests read their vectors and examples from paths under the project's root.
  test(area, program, workdir: meson.project_source_root())
  unit_tests += program
  alias_target('unit-' + area, program)
endforeach
alias_target('unit-tests', unit_tests)

subdir('bench')
