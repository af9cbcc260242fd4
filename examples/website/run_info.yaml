defaults: [{task: command}, _self_]
task:
  name: website
  description: >-
    Make the site in site/ easier for AI readers to find, understand and query. Discovery: robots.txt, sitemap.xml and
    llms.txt. Meaning: a description and schema.org JSON-LD in each page. Endpoints: openapi.json, the JSON files under
    api/ that it lists, and .well-known/api-catalog. It is served at https://example.org. Say only what the pages say.
command:
  editable:
    - site/*.html
    - site/robots.txt
    - site/sitemap.xml
    - site/llms.txt
    - site/openapi.json
    - site/api/*.json
    - site/.well-known/api-catalog
  protect: [site/terms.html]
  run: python3 score.py site
guards:
  examiner: {run: python3 examine.py site, metric: grade, minimize: false, mode: observe}
