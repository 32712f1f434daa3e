# The paper's eq. 14: alpha − agreement.
form: paper
