# The plans beside this file were written by release 0.1. Do not write them again.
tools:
  - name: post
    provider: rest
    provider_config: {url: "http://${HOST}/posts", method: POST}
    description: Add a post
    args: [{name: title}, {name: password, required: false}]
    grade_w: 3
  - name: touch
    provider: command
    provider_config: {argv: [touch, "{path}"]}
    description: Make an empty file
    args: [{name: path}]
    grade_w: 3
  - name: make_folder
    provider: python
    provider_config: {module: os, function: makedirs}
    description: Make a folder
    args: [{name: name}]
    grade_w: 3
  - name: add_row
    provider: sql
    provider_config: {url: "sqlite:///shop.db", query: "INSERT INTO notes VALUES (:text)"}
    description: Add a note
    args: [{name: text}]
    grade_w: 3
  - name: post_twice
    provider: program
    provider_config: {code: "[post(title + end) for end in '12']", kit: [post]}
    description: Add two posts
    args: [{name: title}]
sources:
  - name: pets
    provider: openapi
    provider_config: {document: pets.yaml, base_url: "http://${HOST}"}
  - name: shop
    provider: sql
    provider_config: {url: "sqlite:///shop.db"}
  - name: zoo
    provider: openapi
    provider_config: {document: zoo.yaml, base_url: "http://${HOST}"}
