paths:
  # dist generates this file.
  .github/workflows/release.yml:
    ignore:
      - "shellcheck reported issue in this script: SC(2086|2129):"
      # GitHub's `$/` stands for this repository, which actionlint does not know yet.
      - 'reusable workflow call "\$/'
