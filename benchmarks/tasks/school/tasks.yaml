library:
  books with moons in the title: search_titles("moons")
  tell me about book b4: book_info("b4")
  list the history books: browse_books("history")
  get the record of the pupil owl: pupil_record("owl")
  how many fiction books do we have?: "2"
  what year was b3 published?: "2021"
  titles of the science books: '["Small Moons", "Moons of Ice"]'
  title of the oldest book: '"A Quiet Harbour"'
  isbns of the books that nobody has borrowed: '["b2", "b4", "b6"]'
  total pages of the history books: "930"
  titles of books with at least 400 pages: '["The Salt Road", "Bronze and Wheat"]'
  count the books in each genre: '{"history": 2, "science": 2, "fiction": 2}'
  how many reviews has b1 got?: "2"
  average stars of b1: "4.5"
  locker of the borrower of b3: '"L40"'
  what house is the borrower of b5 in?: '"north"'
  isbns of the books with no reviews: '["b2", "b4", "b6"]'
  lockers of everyone who reviewed b1: '["L40", "L07"]'
  total number of reviews of fiction books: "1"
  burn book b2: null
  who won the football yesterday?: null
counter:
  lend b2 to elk: lend_book("b2", "elk")
  return b1 and then move it to shelf "A3": return_book("b1"), shelve_book("b1", "A3")
  return all the books borrowed by fox: return_book("b1"), return_book("b5")
  move the science books to shelf "S1": shelve_book("b2", "S1"), shelve_book("b3", "S1")
  post a letter to the head teacher: null
  buy three more copies of b6: null
room_info:
  how many seats does the Lab have?: "24"
  which has the most seats, Lab, Studio or Atrium?: '"Atrium"'
  what time is lunch?: null
